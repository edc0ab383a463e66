/* The search for a language runtime in one space, and the runtime once it is found. */
#pragma once

#include "stack/runtime.h"

struct runtime {
	const struct runtime_ops *_Atomic ops; /* set once, after `state`: the sampler reads both */
	void *state;
	char *version; /* set also for a runtime that cannot be read */
	bool keeps_frame_pointers; /* in code that has no unwind tables */

	bool unsure; /* the last search met something that was not ready */
	unsigned int searched_generation;
};

/* Searches, unless nothing can have changed. `generation` is that of the space's layout. */
void runtime_search(struct runtime *runtime, struct space *space, unsigned int generation);
void runtime_clear(struct runtime *runtime);

static inline bool runtime_is_unreadable(const struct runtime *runtime)
{
	return runtime->version && !runtime->ops;
}
