/* Machine code that V8 made at run time, and the calls that a place in it stands for. */
#pragma once

#include "stack/v8/heap.h"

enum v8_code_kind {
	V8_CODE_OTHER,
	V8_CODE_REGEXP,
	V8_CODE_BASELINE,
	V8_CODE_OPTIMISED,
};

struct v8_code {
	uint64_t object;
	enum v8_code_kind kind;
	uint32_t offset; /* of the address that it was found by */
};

enum {
	V8_MAX_INLINED = 32
};

/* The functions that are active in one machine frame, innermost first. */
struct v8_calls {
	unsigned int count;
	struct v8_call {
		uint64_t shared;
		int32_t position; /* in its script's source, or -1 */
	} call[V8_MAX_INLINED];
};

/* Finds the code that holds the instruction at `address`. */
bool v8_code_find(struct v8_heap *heap, uint64_t address, struct v8_code *code);
/* Fails unless the code was compiled for the function `shared`. */
bool v8_code_calls(struct v8_heap *heap, const struct v8_code *code, uint64_t shared,
		   struct v8_calls *calls);
/* The one call of a function that has reached `offset` in its `bytecode`. */
void v8_bytecode_calls(struct v8_heap *heap, uint64_t shared, uint64_t bytecode, int64_t offset,
		       struct v8_calls *calls);
