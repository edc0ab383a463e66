/*
 * Records: what watching produces, a recording holds and every renderer consumes.
 *
 * A record and all that it points to is lent for the length of one call. Pointers are NULL where
 * nothing is known. Strings come from a target and may hold any byte. PIDs are those of
 * loopwatch's own namespace.
 */
#pragma once

#include <loopwatch_histogram.h>
#include <sys/types.h>

#include "stall/frame.h"

#define RECORD_FORMAT 1

enum wait_kind {
	WAIT_EPOLL,
	WAIT_POLL,
	WAIT_SELECT,
	WAIT_IO_URING,
	WAIT_KIND_COUNT
};

enum cause {
	CAUSE_UNKNOWN,
	CAUSE_CPU,
	CAUSE_GC,
	CAUSE_SLEEP,
	CAUSE_FILE,
	CAUSE_NETWORK,
	CAUSE_DNS,
	CAUSE_PIPE,
	CAUSE_CHILD,
	CAUSE_LOCK,
	CAUSE_FAULT,
	CAUSE_KERNEL,
	CAUSE_RUNQUEUE,
	CAUSE_THROTTLED,
	CAUSE_STOPPED,
	CAUSE_SPIN,
	CAUSE_COUNT
};

enum stall_state {
	STALL_OPEN,
	STALL_ENDED,
	STALL_UNFINISHED,
	STALL_STATE_COUNT
};

enum loss {
	LOSS_STALLS, /* stalls that were not reported */
	LOSS_SAMPLES, /* stack samples dropped because loopwatch fell behind */
	LOSS_THREADS, /* threads that were not watched because a table was full */
	LOSS_PROCESSES, /* the same for processes */
	LOSS_OUTPUT, /* records that a blocked output or a full disk did not take */
	LOSS_COUNT
};

/* The names that records use, indexed by each enum. */
extern const char *const lang_names[LANG_COUNT];
extern const char *const wait_kind_names[WAIT_KIND_COUNT];
extern const char *const cause_names[CAUSE_COUNT];
extern const char *const stall_state_names[STALL_STATE_COUNT];
extern const char *const loss_names[LOSS_COUNT];

struct start {
	const char *version;
	const char *host;
	uint64_t time_ns; /* since the epoch, like every time_ns here */
	uint64_t threshold_ns;
	unsigned int loops; /* found so far; their records follow */
	unsigned int processes; /* that those loops are in */
};

struct loop {
	uint64_t id;
	pid_t pid;
	pid_t tid;
	const char *comm;
	enum wait_kind wait;
	bool agent;
	const char *cgroup;
	const char *container;
	pid_t container_pid; /* 0 outside a container */
	uint64_t threshold_ns;
};

/* What a loop did over some period. An iteration counts in the period in which it ends. */
struct activity_counts {
	uint64_t iterations;
	uint64_t busy_ns; /* the sum of their lengths */
	uint64_t off_cpu_ns; /* the part of that spent blocked, on the run queue or throttled */
	uint64_t throttled_ns;
	uint64_t histogram[HISTOGRAM_BUCKETS];
};

struct stats {
	uint64_t loop;
	uint64_t time_ns; /* the period's end */
	uint64_t period_ns;
	struct activity_counts counts;
};

/* The parts add up to the duration. */
struct time_split {
	uint64_t running_ns;
	uint64_t blocked_ns;
	uint64_t runqueue_ns;
	uint64_t throttled_ns;
};

struct profile_entry {
	struct stack *stack;
	uint64_t ns;
	bool on_cpu;
};

struct blocker {
	pid_t pid;
	pid_t tid;
	const char *comm;
	struct stack *stack;
};

struct waiting {
	unsigned int ready; /* descriptors, other than listeners */
	unsigned int queued; /* connections not yet accepted */
	unsigned int port; /* of the listener with the most of them, or 0 */
};

/* What was done about a stall. A part is written only if its `present` is set. */
struct remedies {
	struct {
		bool present;
		uint64_t events;
		unsigned int spares;
		const char *skipped; /* the reason, if nothing could be shed */
	} shed;
	struct {
		bool present;
		uint64_t connections;
		const char *skipped;
	} steer;
	struct {
		bool present;
		const char *signal; /* the last one decided on: "SIGTERM" or "SIGKILL" */
		const char *skipped;
	} kill;
};

struct stall {
	uint64_t id;
	enum stall_state state;
	uint64_t loop;
	pid_t pid;
	pid_t tid;
	const char *comm;
	uint64_t time_ns;
	uint64_t start_ns;
	uint64_t flagged_ns; /* 0 if it ended before it could be flagged */
	uint64_t duration_ns;
	bool before_attach;
	bool spare; /* the thread is one of the agent's spares */
	struct time_split time;
	enum cause cause;
	const char *detail;
	struct stack *stack;
	const struct frame *culprit;
	const struct profile_entry *profile; /* longest first */
	unsigned int profile_count;
	unsigned int samples;
	uint64_t unsampled_ns;
	const char *resource;
	const struct blocker *blocker;
	const struct waiting *waiting;
	struct remedies remedies;
};

struct loop_summary {
	uint64_t loop;
	pid_t pid;
	pid_t tid;
	uint64_t iterations;
	uint64_t stalls;
	uint64_t ignored; /* stalls that --ignore kept out of `stalls` */
	uint64_t busy_ns;
	uint64_t off_cpu_ns;
	uint64_t p50_ns;
	uint64_t p99_ns;
	uint64_t max_ns;
};

struct summary {
	uint64_t duration_ns;
	/* Every loop that is still there, and the latest of those that have ended. */
	const struct loop_summary *loops;
	unsigned int loop_count;
	struct loop_summary total; /* over all reported loops, listed or not; its ids are 0 */
	uint64_t unreported_loops; /* that served one client only */
	uint64_t lost[LOSS_COUNT];
};

enum record_type {
	RECORD_START,
	RECORD_LOOP,
	RECORD_LOOP_END, /* `loop_end`: after that loop's last stall and stats */
	RECORD_STATS,
	RECORD_STALL,
	RECORD_SUMMARY,
	/* For live views only, at the period that they ask for, and never written out. */
	RECORD_PULSE, /* `stats` since the last pulse, for a loop that ran */
	RECORD_LOSSES, /* `lost` so far; follows each round of pulses */
};

struct record {
	enum record_type type;
	union {
		const struct start *start;
		const struct loop *loop;
		const struct loop_summary *loop_end;
		const struct stats *stats;
		const struct stall *stall;
		const struct summary *summary;
		const uint64_t *lost; /* LOSS_COUNT of them */
	};
};

/* A consumer of records. Calls never overlap, and while watching they must not block. */
struct sink {
	void (*write)(struct sink *sink, const struct record *record);
};

void activity_counts_add(struct activity_counts *sum, const struct activity_counts *part);
void activity_counts_subtract(struct activity_counts *rest, const struct activity_counts *part);
/* The length that `share` (0 to 1) of the iterations did not exceed, to within its bucket. */
uint64_t activity_counts_quantile_ns(const struct activity_counts *counts, double share);
