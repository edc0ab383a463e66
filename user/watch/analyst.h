/*
 * The analyst: unwinds stacks, decides which waits are loops and which episodes are stalls, and
 * writes every record. Its parts are loops.c, crew.c, judge.c, reports.c, ledger.c and orphans.c.
 */
#pragma once

#include "watch/actions.h"
#include "watch/process.h"
#include "watch/roll.h"
#include "watch/sampler.h"
#include "watch/watch.h"

struct analyst {
	const struct watch_config *config;
	struct probe *probe;
	struct watchdog *watchdog;
	struct sampler *sampler;
	struct roll *roll;
	struct actions actions;
	struct mailbox in;
	uint64_t attached_ns;

	/* Lets watch_start() wait for `start`, and watch_stop() take a stuck analyst's sink. */
	GMutex sink_lock;
	GCond has_started;
	struct sink *sink;
	bool started;

	struct processes processes;
	GQueue loops;
	GQueue reports;
	GQueue orphans;
	struct ledger *ledger;

	/* When each periodic job is next due. */
	uint64_t refresh_ns;
	uint64_t orphans_ns;
	uint64_t ticked_ns; /* and when the actions last had their tick */
};

/* The thread. It ends after MESSAGE_STOP, with the summary. */
void *analyst_run(void *analyst);

/* Writes `start` and the loops found so far, if that has not been done. */
void analyst_begin(struct analyst *analyst);
void analyst_write(struct analyst *analyst, const struct record *record);
/* The wall-clock time of a moment on the monotonic clock. */
uint64_t wall_time_ns(uint64_t monotonic_ns);
