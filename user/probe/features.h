/* What this kernel and these privileges allow, for `loopwatch doctor`. */
#pragma once

#include <stdbool.h>

struct feature {
	const char *name;
	bool present;
	bool required; /* without it nothing can be watched */
	const char *advice; /* what its lack costs, and the fix */
};

/* Tries each feature for real, and reports it. */
void features_probe(void (*report)(const struct feature *feature, void *arg), void *arg);
