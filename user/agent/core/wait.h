/* Collecting a loop's events from the kernel. */
#pragma once

#include "descriptor.h"

/* One call of the epoll_wait family. */
struct wait {
	enum {
		WAIT_PLAIN,
		WAIT_MASKED,
		WAIT_PRECISE
	} call;
	struct epoll_event *events;
	int capacity;
	int timeout_ms;
	const struct timespec *timeout; /* instead, for WAIT_PRECISE */
	const sigset_t *mask;
};

/*
 * Waits and leaves in wait->events those that are to be handled, with their descriptors in
 * `sources` unless that is NULL. Returns how many, or -errno. `worker` is NULL on a thread that is
 * none. A spare never blocks here; for any other thread the lock is let go meanwhile.
 */
int wait_collect(struct loop *loop, struct worker *worker, const struct wait *wait,
		 struct descriptor **sources);
/* The same, for a thread that has no part in shedding. Takes the lock itself. */
int wait_as_outsider(struct loop *loop, const struct wait *wait);
/* The same call with another limit on how long it blocks. */
struct wait wait_with_timeout(const struct wait *wait, int timeout_ms);
