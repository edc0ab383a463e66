/* What the sampler notes about one thread's Python frames, for the analyst. */
#pragma once

#include "stack/python/code.h"

#define PYTHON_DEPTH_MAX 1024

struct python_frame {
	struct python_code *code; /* a reference */
	uint64_t offset; /* of the instruction, in bytes */
	uint64_t globals; /* before 3.11 */
	/*
	 * An address inside the C frame that evaluates this frame; from 3.11 one C frame serves
	 * several. 3.9 keeps no such address, and gives 0.
	 */
	uint64_t anchor;
};

struct python_sample {
	GArray *frames; /* of struct python_frame, innermost first */
	bool truncated; /* there were more than PYTHON_DEPTH_MAX */
	bool awaits_gil;
	uint64_t collector; /* the collector's state, if a collection is under way; or 0 */
};

/* NULL if the capture has none. */
static inline const struct python_sample *python_sample_of(const struct capture *capture)
{
	return capture->runtime ? g_bytes_get_data(capture->runtime, NULL) : NULL;
}

static inline struct python_frame *python_sample_frame(const struct python_sample *sample,
						       unsigned int index)
{
	return &g_array_index(sample->frames, struct python_frame, index);
}
