/* Listeners and accepted connections are the roots of trees. */
#include <errno.h>
#include <sys/socket.h>

#include "../core/descriptor.h"
#include "../core/real.h"
#include "../core/registry.h"
#include "../core/worker.h"

static int accepted(int fd)
{
	struct loop *loop = worker_last_loop;
	int saved_errno = errno;

	registry_add_trait(fd, FD_CONNECTION);
	if (loop && !loop_locks_held) {
		loop_lock(loop);
		descriptor_accepted(loop, fd);
		loop_unlock(loop);
	}
	errno = saved_errno;
	return fd;
}

int accept(int fd, __SOCKADDR_ARG address, socklen_t *restrict length)
{
	return accepted(LIBC(accept)(fd, address, length));
}

int accept4(int fd, __SOCKADDR_ARG address, socklen_t *restrict length, int flags)
{
	return accepted(LIBC(accept4)(fd, address, length, flags));
}

int listen(int fd, int backlog)
{
	int err = LIBC(listen)(fd, backlog);

	if (!err)
		registry_add_trait(fd, FD_LISTENER);
	return err;
}
