/* Watching: from rules to a stream of records. */
#pragma once

#include "stall/record.h"
#include "stall/rule.h"

/* Lent until watch_stop(). */
struct watch_config {
	const struct rule *rules; /* a process is watched by the first rule that selects it */
	unsigned int rule_count;
	char **debug_dirs;
	uint64_t pulse_ns; /* the period of RECORD_PULSE, or 0 for none */
};

struct watch;

/*
 * Attaches, writes `start` and the loops that exist, and returns. From then on `sink` is written
 * from a thread of the watch's own, which blocks all signals. On failure the reason has been
 * printed. Ids of loops and stalls do not repeat among the watches of one process.
 */
int watch_start(const struct watch_config *config, struct sink *sink, struct watch **out);

/* Becomes readable when every selector is a PID and all those processes are gone. */
int watch_done_fd(const struct watch *watch);

/*
 * Writes `unfinished` stalls, the last stats and the summary, and detaches. `sink` is never used
 * afterwards. Returns -ETIMEDOUT if a thread is stuck reading a target: that thread keeps the
 * watch and its config, and the process should exit. Takes NULL.
 */
int watch_stop(struct watch *watch);
