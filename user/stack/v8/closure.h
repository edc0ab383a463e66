/*
 * Notes on the closures in a copied stack.
 *
 * A frame names its function only through its closure. Closures are often young, and the collector
 * reuses a young object's place within milliseconds, so the sampler reads them at once. What they
 * lead to is old, and moves only in a full collection.
 */
#pragma once

#include "stack/v8/heap.h"

/* A JavaScript frame's slots, in bytes from its frame pointer. */
enum {
	V8_FP_CONTEXT = -8, /* in any other frame of V8's, a small number that gives its type */
	V8_FP_CLOSURE = -16,
	V8_FP_BYTECODE = -32,
	V8_FP_BYTECODE_OFFSET = -40,
};

struct v8_closure {
	uint64_t address;
	uint64_t shared, context; /* side by side, as in the closure */
};

/* The word that was at `address` in the thread's stack, or 0 if it is not in the copy. */
uint64_t v8_stack_word(const struct capture *capture, uint64_t address);
/* The closure of the frame at `fp`, or 0 if it is not the frame of a JavaScript function. */
uint64_t v8_frame_closure(const struct capture *capture, uint64_t fp);

/* The value for capture->runtime. Safe on the sampler. */
GBytes *v8_closures_note(struct space *space, const struct v8_layout *layout,
			 const struct capture *capture);
/* A closure as it was noted. Failing that, as it is now. */
struct v8_closure v8_closure_recall(struct v8_heap *heap, const struct capture *capture,
				    uint64_t address);
