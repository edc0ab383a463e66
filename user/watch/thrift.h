/*
 * Keeps the hooks as cheap as the load allows. It moves to cheaper wait hooks once the watch has
 * started. And while loops wake so often that asking after them at each scan costs less than
 * hooking every wake-up on the host, it drops that hook. Only the hook can say who woke a blocked
 * thread, so it comes back as soon as one is sampled.
 *
 * Hooks take the kernel a while to change, so a thread of its own does that.
 */
#pragma once

#include "probe/probe.h"
#include "watch/model.h"

struct thrift {
	struct probe *probe;
	pthread_t thread;
	int fd;
	atomic_bool stopping;
	/* The changes that have been asked for and made. An odd number means no hook. */
	atomic_uint asked;
	atomic_uint made;
	_Atomic uint64_t blocked_ns; /* when the sampler last saw a blocked thread */

	/* The watchdog's. */
	uint64_t counted_ns;
	bool busy;
	bool asking;
};

/* On failure the reason has been printed. */
int thrift_start(struct thrift *thrift, struct probe *probe);
void thrift_stop(struct thrift *thrift); /* also if it has not been started */

/* Before each scan. Returns true while a wake-up would go unseen until the next call. */
bool thrift_look(struct thrift *thrift, const GQueue *threads, uint64_t period_ns);
/* From the sampler. Returns true if the watchdog must look at once. */
bool thrift_note_block(struct thrift *thrift);
