/*
 * Programs close descriptors without EPOLL_CTL_DEL. The loops are told first: afterwards the number
 * may already be another thread's.
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "../core/bell.h"
#include "../core/descriptor.h"
#include "../core/real.h"
#include "../core/registry.h"
#include "hooks.h"

static bool covers(const struct fd_range *range, int fd)
{
	return fd >= 0 && (unsigned int)fd >= range->first && (unsigned int)fd <= range->last;
}

/*
 * The loop's thread is free to take everything apart once it has closed the instance. But a stuck
 * spare must not hold up an exit.
 */
static void end_loop(struct loop *loop)
{
	if (loop_is_mine(loop) && registry_refusal() != LOOPWATCH_REASON_EXITING) {
		loop_disown(loop);
		loop_await_handlers(loop);
	}
	loop_close(loop);
}

static void close_instance(struct loop *loop, const struct fd_range *range)
{
	int duplicate = registry_find_instance(loop, *range);

	if (duplicate >= 0) {
		bell_recall(loop);
		loop_renumber(loop, duplicate);
	} else if (loop->adapter->program_owns_epoll) {
		end_loop(loop);
	} else {
		loop_set_instance(loop, -1);
	}
}

static void forget(struct loop *loop, void *arg)
{
	const struct fd_range *range = arg;

	if (covers(range, loop->epfd))
		close_instance(loop, range);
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

static void before_closing(FILE *stream)
{
	int saved_errno = errno, fd = fileno(stream);

	errno = saved_errno;
	hook_closing(fd);
}

int fclose(FILE *stream)
{
	before_closing(stream);
	return LIBC(fclose)(stream);
}

int pclose(FILE *stream)
{
	before_closing(stream);
	return LIBC(pclose)(stream);
}

int close_range(unsigned int first, unsigned int last, int flags)
{
	/* Spares would be left with the old table of descriptors. */
	if (flags & CLOSE_RANGE_UNSHARE)
		hook_confining();
	if (!(flags & ~CLOSE_RANGE_UNSHARE))
		registry_forget(first, last, forget);
	return LIBC(close_range)(first, last, flags);
}

void closefrom(int lowest)
{
	registry_forget(lowest < 0 ? 0 : lowest, UINT_MAX, forget);
	LIBC(closefrom)(lowest);
}
