/* Follows a thread's chain of Python frames while it changes. */
#pragma once

#include "stack/python/sample.h"

/*
 * Fills in `frames` and `truncated` from the thread state at `thread`. Returns false, with no
 * frames, if several attempts found no chain that holds together.
 */
bool python_walk(const struct python *python, struct python_codes *codes, uint64_t thread,
		 struct python_sample *sample);
