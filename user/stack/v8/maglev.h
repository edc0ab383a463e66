/*
 * The Maglev compiler records no source positions before V8 14, and none for deoptimised calls. At
 * each call it does record how to rebuild the interpreter's frames, which tells the same.
 */
#pragma once

#include "stack/v8/code.h"

/* The calls that are active at one of the code's deoptimisation points. */
bool v8_maglev_calls(struct v8_heap *heap, uint64_t deopt_data, int64_t index,
		     struct v8_calls *calls);
