/* The table of calls that follows the instructions of optimised code. */
#pragma once

#include "stack/v8/code.h"

struct v8_safepoint {
	uint32_t offset; /* within the call instruction */
	int64_t deopt_index; /* or -1 */
};

/* The call that the code is in, even if deoptimising has sent its return elsewhere. */
bool v8_safepoint_find(struct v8_heap *heap, const struct v8_code *code,
		       struct v8_safepoint *found);
