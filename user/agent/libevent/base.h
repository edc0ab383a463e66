/* What the adapter keeps for each event_base on epoll. */
#pragma once

#include <event2/event.h>

#include "../core/loop.h"
#include "task.h"

/* Like loops, bases are reused and never freed. */
struct base {
	struct event_base *_Atomic real; /* NULL while unused */
	struct loop *loop;
	pthread_mutex_t baton;
	atomic_bool looping; /* a thread is in event_base_loop() */
	/* The last event_base_loop() was the adapter's, which then keeps `broke` and `exiting`. */
	atomic_bool driven;
	atomic_bool broke;
	atomic_bool exiting;

	/* Under the baton. */
	int active; /* callbacks in libevent's own queues, when last counted */
	int batch_left; /* how many more may run before the next poll */
	bool polling; /* this pass asks the kernel */
	bool fired; /* this pass made a callback */
	int idle_ms; /* how long this pass would have waited */
	struct timeval polled_at;
	struct timeval time_of_day; /* once this batch has asked for it */

	/* Under the loop's lock. */
	struct task_table tasks;
	const void *running[LOOPWATCH_BLOCK_THREADS]; /* the key of each worker's task */
	unsigned int waiters; /* for one of those to return */
	bool withholds; /* a poll that made this batch may have kept a busy tree's events back */
	struct member resolver; /* the tree of evdns's own events */
	struct member stray_lookups; /* and of the replies that no handler asked for */
};

/* NULL unless the adapter serves this base. */
struct base *base_find(const struct event_base *real);
struct base *base_of_loop(const struct loop *loop);
