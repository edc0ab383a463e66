#include "bell.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "interest.h"
#include "real.h"
#include "registry.h"

static bool control(struct loop *loop, int op, uint32_t events)
{
	struct epoll_event event = { events | EPOLLONESHOT, { .u64 = INTEREST_BELL_TOKEN } };

	return loop->bell >= 0 && !LIBC(epoll_ctl)(loop->epfd, op, loop->bell, &event);
}

/* An instance knows a registration by its file as well as by its number. */
static bool verify(struct loop *loop)
{
	if (control(loop, EPOLL_CTL_ADD, 0))
		control(loop, EPOLL_CTL_DEL, 0);
	else if (loop->bell >= 0 && errno == EEXIST)
		return true;
	loop->bell = -1;
	return false;
}

bool bell_install(struct loop *loop)
{
	if (loop->bell >= 0)
		return true;
	if (loop->epfd < 0 || !loop->block)
		return false;
	loop->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (control(loop, EPOLL_CTL_ADD, 0)) {
		registry_note_user(loop->bell, loop);
		return true;
	}
	if (loop->bell >= 0)
		raw_syscall(SYS_close, loop->bell);
	loop->bell = -1;
	return false;
}

void bell_remove(struct loop *loop)
{
	if (verify(loop))
		raw_syscall(SYS_close, loop->bell);
	loop->bell = -1;
}

OUT_OF_LINE void bell_wake_dispatcher(struct loop *loop)
{
	if (control(loop, EPOLL_CTL_MOD, EPOLLOUT))
		return;
	loop->bell = -1;
	if (bell_install(loop))
		control(loop, EPOLL_CTL_MOD, EPOLLOUT);
}

/* If the bell that it polls is gone, an event in the instance is the next best thing. */
OUT_OF_LINE void bell_recall(struct loop *loop)
{
	uint64_t one = 1;

	if (!loop->poller)
		return;
	if (verify(loop))
		raw_syscall(SYS_write, loop->bell, &one, sizeof(one));
	else
		bell_wake_dispatcher(loop);
}

void bell_silence(struct loop *loop)
{
	uint64_t count;

	if (verify(loop))
		raw_syscall(SYS_read, loop->bell, &count, sizeof(count));
}
