/* Works out what one JavaScript frame was running, and proves it. */
#pragma once

#include "stack/v8/closure.h"
#include "stack/v8/code.h"

/* An address within the instruction that the frame was executing. */
static inline uint64_t v8_frame_pc(const struct capture *capture, const struct machine_frame *frame)
{
	return frame->pc == capture->pc ? frame->pc : frame->pc - 1;
}

/* What in a frame agrees with its closure. The heap has changed since, so something must. */
enum v8_proof {
	V8_UNPROVEN,
	V8_BY_PC,
	V8_BY_BYTECODE,
	V8_BY_OTHER, /* a return address, a register or the context */
};

/* Whether the frame can be that of `closure`, which is a builtin. */
bool v8_frame_fits_builtin(struct v8_heap *heap, const struct capture *capture,
			   const struct machine_frame *frame, const struct v8_closure *closure);

enum v8_proof v8_frame_calls(struct v8_heap *heap, const struct capture *capture,
			     const struct machine_frame *frame, const struct v8_closure *closure,
			     struct v8_calls *calls);
