#include "wait.h"

#include <errno.h>

#include "bell.h"
#include "interest.h"
#include "real.h"
#include "worker.h"

static int ask_kernel(int epfd, const struct wait *wait)
{
	int count;

	if (wait->call == WAIT_PLAIN)
		count = LIBC(epoll_wait)(epfd, wait->events, wait->capacity, wait->timeout_ms);
	else if (wait->call == WAIT_MASKED)
		count = LIBC(epoll_pwait)(epfd, wait->events, wait->capacity, wait->timeout_ms,
					  wait->mask);
	else
		count = LIBC(epoll_pwait2)(epfd, wait->events, wait->capacity, wait->timeout,
					   wait->mask);
	return count < 0 ? -errno : count;
}

struct wait wait_with_timeout(const struct wait *wait, int timeout_ms)
{
	struct wait changed = *wait;

	changed.timeout_ms = timeout_ms;
	if (changed.call == WAIT_PRECISE)
		changed.call = WAIT_MASKED;
	return changed;
}

static int wait_unlocked(struct loop *loop, struct worker *owner, const struct wait *wait)
{
	unsigned int uses = loop->uses;
	int epfd = loop->epfd, count;
	struct wait brief;

	/* Without a bell, nothing would tell of a handler that returns on a spare. */
	if (owner && loop->running && !bell_install(loop) && wait->timeout_ms) {
		brief = wait_with_timeout(wait, 1);
		wait = &brief;
	}
	loop_unlock(loop);
	count = ask_kernel(epfd, wait);
	loop_lock(loop);
	/* Another thread has closed the instance, and this is now some other instance's loop. */
	if (loop->uses != uses)
		return -EINTR;
	if (owner && owner->present)
		worker_start_iteration(owner);
	return count;
}

int wait_collect(struct loop *loop, struct worker *worker, const struct wait *wait,
		 struct descriptor **sources)
{
	uint64_t returns = loop->returns;
	int count, kept = 0;

	interest_catch_up(loop);
	if (worker && worker->index) {
		struct wait at_once = wait_with_timeout(wait, 0);

		count = ask_kernel(loop->epfd, &at_once);
	} else {
		count = wait_unlocked(loop, worker, wait);
	}
	for (int i = 0; i < count; i++) {
		struct descriptor *source;

		if (!interest_admit(loop, &wait->events[i], returns != loop->returns, &source))
			continue;
		if (sources)
			sources[kept] = source;
		wait->events[kept++] = wait->events[i];
	}
	return count < 0 ? count : kept;
}

OUT_OF_LINE int wait_as_outsider(struct loop *loop, const struct wait *wait)
{
	int count;

	loop_lock(loop);
	count = wait_collect(loop, NULL, wait, NULL);
	loop_unlock(loop);
	return count;
}
