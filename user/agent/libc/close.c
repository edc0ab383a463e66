/*
 * Programs close descriptors without EPOLL_CTL_DEL. The loops are told first: afterwards the number
 * may already be another thread's.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "../core/descriptor.h"
#include "../core/real.h"
#include "../core/registry.h"
#include "hooks.h"

static bool covers(const struct fd_range *range, int fd)
{
	return fd >= 0 && (unsigned int)fd >= range->first && (unsigned int)fd <= range->last;
}

static void forget(struct loop *loop, void *arg)
{
	const struct fd_range *range = arg;

	if (covers(range, loop->epfd)) {
		if (loop->adapter->program_owns_epoll)
			loop_close(loop);
		else
			loop_set_instance(loop, -1);
	}
	descriptor_forget_range(loop, range->first, range->last);
	if (covers(range, loop->bell))
		loop->bell = -1;
}

void hook_closing(int fd)
{
	if (registry_knows(fd))
		registry_forget(fd, fd, forget);
}

int close(int fd)
{
	hook_closing(fd);
	return LIBC(close)(fd);
}

int fclose(FILE *stream)
{
	int saved_errno = errno, fd = fileno(stream);

	errno = saved_errno;
	hook_closing(fd);
	return LIBC(fclose)(stream);
}

int close_range(unsigned int first, unsigned int last, int flags)
{
	if (!(flags & ~CLOSE_RANGE_UNSHARE))
		registry_forget(first, last, forget);
	return LIBC(close_range)(first, last, flags);
}

void closefrom(int lowest)
{
	registry_forget(lowest < 0 ? 0 : lowest, UINT_MAX, forget);
	LIBC(closefrom)(lowest);
}

/* A duplication that is going to fail closes nothing. */
static void before_replacing(int old, int new)
{
	int saved_errno = errno;

	if (old != new &&registry_knows(new) && fcntl(old, F_GETFD) >= 0)
		hook_closing(new);
	errno = saved_errno;
}

int dup2(int old, int new)
{
	before_replacing(old, new);
	return LIBC(dup2)(old, new);
}

int dup3(int old, int new, int flags)
{
	if (!(flags & ~O_CLOEXEC))
		before_replacing(old, new);
	return LIBC(dup3)(old, new, flags);
}
