#include <errno.h>

#include "../core/block.h"
#include "../core/interest.h"
#include "../core/real.h"
#include "../core/registry.h"
#include "../core/settings.h"
#include "../core/wait.h"
#include "../core/worker.h"
#include "hooks.h"

__thread void (*hook_epoll_created)(int epfd);

static int created(int epfd)
{
	int saved_errno = errno;

	if (epfd < 0)
		return epfd;
	/* Whatever had this number may have been closed unseen. */
	hook_closing(epfd);
	if (hook_epoll_created)
		hook_epoll_created(epfd);
	errno = saved_errno;
	return epfd;
}

int epoll_create(int size)
{
	return created(LIBC(epoll_create)(size));
}

int epoll_create1(int flags)
{
	return created(LIBC(epoll_create1)(flags));
}

static int finish(int result, int saved_errno)
{
	errno = result < 0 ? -result : saved_errno;
	return result < 0 ? -1 : result;
}

int epoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
	struct loop *loop = registry_instance(epfd);
	int saved_errno, err;

	if (!loop || loop_locks_held) {
		err = LIBC(epoll_ctl)(epfd, op, fd, event);
		if (!err && op == EPOLL_CTL_ADD)
			registry_add_trait(epfd, FD_IN_USE);
		return err;
	}
	saved_errno = errno;
	loop_lock(loop);
	err = registry_instance(epfd) == loop ? interest_control(loop, op, fd, event) : -EBADF;
	loop_unlock(loop);
	return finish(err, saved_errno);
}

/* A thread mostly waits on the loop that it has just served, and the registry's tables are cold. */
static struct loop *find_loop(int epfd)
{
	struct loop *last = worker_last_loop;

	return last && last->epfd == epfd ? last : registry_instance(epfd);
}

static int wait_on(struct loop *loop, const struct wait *wait)
{
	const struct adapter *adapter = loop->adapter;
	int saved_errno = errno;

	return finish(adapter ? adapter->wait(loop, wait) : -EBADF, saved_errno);
}

/* A wait that no adapter knows of may be that of a libevent that could not be interposed. */
static void explain_forwarding(void)
{
	static atomic_bool explained;
	const struct settings *settings;

	if (explained)
		return;
	explained = true;
	settings = settings_get();
	if (settings->refusal)
		block_post_refusal(settings->refusal);
	else if (settings->libevent)
		block_post_refusal(LOOPWATCH_REASON_LIBEVENT_ABSENT);
}

int epoll_wait(int epfd, struct epoll_event *events, int capacity, int timeout_ms)
{
	struct loop *loop = find_loop(epfd);

	if (loop)
		return wait_on(loop, &(struct wait){ WAIT_PLAIN, events, capacity, timeout_ms, NULL,
						     NULL });
	explain_forwarding();
	return LIBC(epoll_wait)(epfd, events, capacity, timeout_ms);
}

int epoll_pwait(int epfd, struct epoll_event *events, int capacity, int timeout_ms,
		const sigset_t *mask)
{
	struct loop *loop = find_loop(epfd);

	if (loop)
		return wait_on(loop, &(struct wait){ WAIT_MASKED, events, capacity, timeout_ms,
						     NULL, mask });
	explain_forwarding();
	return LIBC(epoll_pwait)(epfd, events, capacity, timeout_ms, mask);
}

int epoll_pwait2(int epfd, struct epoll_event *events, int capacity, const struct timespec *timeout,
		 const sigset_t *mask)
{
	struct loop *loop = find_loop(epfd);

	if (loop)
		return wait_on(loop,
			       &(struct wait){ WAIT_PRECISE, events, capacity, -1, timeout, mask });
	explain_forwarding();
	return LIBC(epoll_pwait2)(epfd, events, capacity, timeout, mask);
}
