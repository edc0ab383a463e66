/* Records added up for each service, in a table of fixed size that can be copied at once. */
#pragma once

#include "stall/record.h"

/* Loops of further services are counted together, in the first series. */
#define COUNTERS_MAX_SERIES 64

struct series {
	char comm[64];
	char cgroup[256];
	unsigned int loops;
	unsigned int stalled_loops;
	uint64_t oldest_stall_ns; /* when the longest open stall began, or 0 */
	uint64_t left_at; /* orders series by when a loop last left them */
	struct activity_counts activity;
	uint64_t stalls[CAUSE_COUNT];
	uint64_t stall_ns[CAUSE_COUNT];
	uint64_t shed_events;
	uint64_t steered_connections;
	uint64_t kills;
};

struct snapshot {
	struct series series[COUNTERS_MAX_SERIES + 1];
	unsigned int series_count;
	uint64_t lost[LOSS_COUNT];
};

struct counters;

struct counters *counters_new(void);
void counters_free(struct counters *counters);
/* Takes the records of one watch after another. */
struct sink *counters_sink(struct counters *counters);

/* From any thread. Free it with g_free(). */
struct snapshot *counters_snapshot(struct counters *counters);

/* In Prometheus's text format. Free it with g_free(). */
char *snapshot_render(const struct snapshot *snapshot, uint64_t now_ns);
