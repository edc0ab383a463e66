#include "act/steer_socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/procfs.h"
#include "probe/cgroup.h"

static bool same_setting(const char *ours, const char *theirs, const char *hierarchy,
			 const char *file)
{
	g_autofree char *our_path = cgroup_path(ours, hierarchy);
	g_autofree char *their_path = cgroup_path(theirs, hierarchy);
	g_autofree char *our_value = NULL;
	g_autofree char *their_value = NULL;

	if (!g_strcmp0(our_path, their_path))
		return true;
	our_value = cgroup_read(hierarchy, our_path, file);
	their_value = cgroup_read(hierarchy, their_path, file);
	return our_value && !g_strcmp0(our_value, their_value);
}

/* The kernel gives a socket the class and priority of the last process to receive it. */
bool steer_socket_would_be_reclassified(pid_t pid)
{
	g_autofree char *ours = procfs_read(getpid(), "cgroup", NULL);
	g_autofree char *theirs = procfs_read(pid, "cgroup", NULL);

	return ours && theirs &&
	       !(same_setting(ours, theirs, "net_cls", "net_cls.classid") &&
		 same_setting(ours, theirs, "net_prio", "net_prio.ifpriomap"));
}

static int option(int fd, int name)
{
	int value = 0;
	socklen_t size = sizeof(value);

	getsockopt(fd, SOL_SOCKET, name, &value, &size);
	return value;
}

static int check(int fd, uint64_t inode)
{
	struct stat st;

	if (!option(fd, SO_ACCEPTCONN) || fstat(fd, &st) || st.st_ino != inode)
		return -ESTALE;
	if (option(fd, SO_PROTOCOL) == IPPROTO_MPTCP && option(fd, SO_REUSEPORT))
		return -EOPNOTSUPP;
	if (option(fd, SO_PROTOCOL) != IPPROTO_TCP || !option(fd, SO_REUSEPORT))
		return -ENOPROTOOPT;
	return 0;
}

int steer_socket_borrow(const struct action_loop *loop, const struct action_listener *listener)
{
	int fd;
	int err;

	/* Closing even a copy of some other file can block, or make its file system flush it. */
	if (procfs_socket_inode(loop->pid, listener->fd) != listener->inode)
		return -ESTALE;
	fd = pidfd_getfd(loop->pidfd, listener->fd, 0);
	if (fd < 0)
		return errno == EBADF || errno == ESRCH ? -ESTALE : -errno;
	err = check(fd, listener->inode);
	if (err)
		close(fd);
	return err ?: fd;
}
