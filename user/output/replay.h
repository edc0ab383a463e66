/* Reading recordings back into a sink. */
#pragma once

#include "stall/record.h"

/* Which stalls to keep. All zeroes keeps everything. */
struct filter {
	uint64_t since_ns; /* since the epoch */
	uint64_t until_ns; /* 0: no end */
	uint64_t min_duration_ns;
	uint32_t causes; /* a bit for each enum cause; 0: any */
	/* A process is kept if either list has it, or both are NULL. */
	GArray *pids; /* of pid_t */
	char **comms;
};

/*
 * Writes the records of the files, oldest file first, as a watch would have: every stall gets a
 * last record, and there is one summary, at the end, even if the files have several or none.
 * `paths` ends with NULL, and "-" is standard input. `filter` may be NULL. Shows progress if
 * standard error is a terminal. On failure the reason has been printed.
 */
int replay_files(char *const *paths, const struct filter *filter, struct sink *sink);
