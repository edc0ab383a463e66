/* Choosing among the records of a recording. */
#pragma once

#include "stall/record.h"

/* All zeroes keeps everything. */
struct filter {
	uint64_t since_ns; /* since the epoch */
	uint64_t until_ns; /* 0: no end */
	uint64_t min_duration_ns;
	uint32_t causes; /* a bit for each enum cause; 0: any */
	/* A process is kept if either list has it, or both are NULL. */
	GArray *pids; /* of pid_t */
	GPtrArray *comms;
};

bool filter_by_time(const struct filter *filter);
bool filter_by_process(const struct filter *filter);
bool filter_by_anything(const struct filter *filter);

/* Whether any of this period is within the filter's. */
bool filter_keeps_period(const struct filter *filter, uint64_t from_ns, uint64_t to_ns);
bool filter_keeps_process(const struct filter *filter, pid_t pid, const char *comm);
bool filter_keeps_stall(const struct filter *filter, const struct stall *stall);
