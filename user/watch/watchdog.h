/*
 * The watchdog: reads the probes' slots and events, and says when an episode begins, becomes a
 * stall and ends. It never touches a target, a file or an output, so nothing can keep it waiting.
 */
#pragma once

#include "probe/probe.h"
#include "watch/mailbox.h"
#include "watch/thrift.h"

struct watchdog {
	struct probe *probe;
	struct mailbox *out;
	const struct rule *rules;
	uint64_t period_ns; /* no iteration gets older than this unseen */
	pthread_mutex_t roster_lock;
	GQueue threads;
	struct thread *by_slot[PROBE_MAX_THREADS];
	uint64_t scanned_ns;
	struct thrift thrift;
	int kick_fd;
	int epoll_fd;
	atomic_bool stopping;
};

int watchdog_init(struct watchdog *watchdog, struct probe *probe, const struct rule *rules,
		  unsigned int rule_count, struct mailbox *out);
void watchdog_clear(struct watchdog *watchdog);

/* Passes on the probes' events. Only until watchdog_run() starts. */
void watchdog_drain(struct watchdog *watchdog);
/* The thread. Once told to stop, it ends every episode and thread, and sends MESSAGE_STOP. */
void *watchdog_run(void *watchdog);
void watchdog_stop(struct watchdog *watchdog);
/* Makes it look at every thread again now, after something other than the probes changed one. */
void watchdog_kick(struct watchdog *watchdog);
