/*
 * Programs close descriptors without EPOLL_CTL_DEL. The loops are told first: afterwards the number
 * may already be another thread's.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "../core/bell.h"
#include "../core/descriptor.h"
#include "../core/real.h"
#include "../core/registry.h"
#include "hooks.h"

static void forget(struct loop *loop, void *arg)
{
	const struct fd_range *range = arg;
	unsigned int epfd = loop->epfd;

	if (loop->epfd >= 0 && epfd >= range->first && epfd <= range->last) {
		if (loop->adapter->program_owns_epoll)
			loop_close(loop);
		else
			loop_set_instance(loop, -1);
	}
	descriptor_forget_range(loop, range->first, range->last);
	bell_yield_range(loop, range->first, range->last);
}

void hook_closing(int fd)
{
	if (registry_knows(fd))
		registry_forget(fd, fd, forget);
}

static void before_closing_range(unsigned int first, unsigned int last)
{
	bell_suspend();
	registry_forget(first, last, forget);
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
	int err;

	if (first > last || flags & ~CLOSE_RANGE_UNSHARE)
		return LIBC(close_range)(first, last, flags);
	before_closing_range(first, last);
	err = LIBC(close_range)(first, last, flags);
	bell_resume();
	return err;
}

void closefrom(int lowest)
{
	unsigned int first = lowest < 0 ? 0 : lowest;

	before_closing_range(first, UINT_MAX);
	LIBC(closefrom)(lowest);
	bell_resume();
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
