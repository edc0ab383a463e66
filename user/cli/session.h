/* What the commands that watch have in common: a watch, its outputs, and waiting for its end. */
#pragma once

#include "cli/signals.h"
#include "config/settings.h"
#include "output/metrics/metrics.h"
#include "output/output.h"

struct session {
	/* The command's part. */
	int stream_fd; /* for text or JSON, unless there is a view */
	struct sink *view;
	uint64_t pulse_ns; /* that the view wants */
	uint64_t budget_bytes; /* 0: the recording does not rotate */

	struct sink verdict;
	bool fail_on_stall;
	bool stalled;
	struct sink *sinks[4];
	struct metrics *metrics;
	struct output *output;
	struct settings *watched; /* held for as long as the watch may read it */
	struct watch *watch;
	uint64_t deadline_ns;
};

enum session_event {
	EVENT_NONE = 0,
	EVENT_SIGNAL = 1 << 0, /* see signals_next() */
	EVENT_TIME_UP = 1 << 1,
	EVENT_TARGETS_GONE = 1 << 2,
	EVENT_READER_GONE = 1 << 3,
	EVENT_KEYBOARD = 1 << 4,
	EVENTS_THAT_END = EVENT_SIGNAL | EVENT_TIME_UP | EVENT_TARGETS_GONE | EVENT_READER_GONE,
};

/* Opens the outputs and starts to watch. On failure the reason has been printed. */
int session_open(struct session *session, struct settings *settings);
/* Ends the watch. If that fails, no other may be started. */
int session_unwatch(struct session *session);
/* Starts another on the same outputs. */
int session_watch(struct session *session, struct settings *settings);

/*
 * Waits for one of the `wanted` events, for at most `timeout_ms` unless that is -1. May return
 * EVENT_NONE early.
 */
enum session_event session_wait(struct session *session, unsigned int wanted, int timeout_ms);

/* Closes whatever was opened. Returns the exit status, given the first error so far. */
int session_close(struct session *session, int err);
