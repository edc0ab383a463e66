/* A line on standard error that shows how far reading has come, if that is a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
	uint64_t total_bytes; /* 0 if unknown */
	uint64_t next_ns;
	bool enabled;
};

struct progress progress_begin(uint64_t total_bytes);
void progress_update(struct progress *progress, uint64_t done_bytes);

/* Call it before writing anything else to the terminal. */
void progress_clear(void);
