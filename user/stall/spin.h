/*
 * Tells a spin from a busy server. Both never sleep; in a spin a descriptor stays ready and nothing
 * is read, written or accepted.
 */
#pragma once

#include "stall/files.h"

struct spin_detector {
	uint64_t all; /* a digest of every watched file at the last look */
	uint64_t since_ns; /* the first of the looks that agreed */
	unsigned int agreed;
	struct probe_file stuck;
};

enum spin_verdict {
	SPIN_NONE,
	SPIN_SUSPECTED,
	SPIN_FOUND
};

/* Takes one look at the files of a loop that has turned without sleeping since the last. */
enum spin_verdict spin_observe(struct spin_detector *detector, const GArray *files,
			       uint64_t now_ns);
