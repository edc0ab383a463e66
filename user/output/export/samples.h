/* What the profile formats share: the time of all stalls, added up by stack. */
#pragma once

#include "output/renderer.h"

struct sample {
	char *comm; /* NULL if unknown */
	struct stack *stack; /* never empty: time without a stack has a frame that says why */
	enum cause cause;
	bool on_cpu;
	uint64_t ns;
};

struct samples {
	GPtrArray *list; /* of struct sample, in the order in which they were first seen */
	struct group_total stalls;
	uint64_t first_time_ns;
	uint64_t watched_ns;
};

/* A renderer that calls `write` when it gets a summary. */
struct renderer *samples_renderer_new(void (*write)(const struct samples *samples, GString *out));
