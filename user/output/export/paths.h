/* Samples as paths of names, outermost first, for the formats that show only names. */
#pragma once

#include "output/export/samples.h"

struct path {
	const char **names; /* the process, then the functions; equal names are equal pointers */
	unsigned int depth;
	bool on_cpu;
	uint64_t ns;
};

struct paths {
	GArray *sorted; /* of struct path */
	GStringChunk *names;
};

/* With `apart`, paths on the CPU come first. Without, paths that differ only in that are merged. */
struct paths paths_collect(const struct samples *samples, bool apart);
void paths_clear(struct paths *paths);

/* How many names two paths begin with in common. */
unsigned int paths_shared_depth(const struct path *a, const struct path *b);
