/* Machine code that V8 made at run time, and the calls that a place in it stands for. */
#pragma once

#include "stack/v8/function.h"

enum v8_code_kind {
	V8_CODE_OTHER,
	V8_CODE_REGEXP,
	V8_CODE_BASELINE,
	V8_CODE_MAGLEV,
	V8_CODE_TURBOFAN,
};

struct v8_code {
	uint64_t object;
	uint64_t end; /* of its instructions */
	enum v8_code_kind kind;
	uint32_t offset; /* of the address that it was found by */
};

enum {
	V8_MAX_INLINED = 32
};

/* The functions that are active in one machine frame, innermost first. */
struct v8_calls {
	unsigned int count;
	struct v8_call call[V8_MAX_INLINED];
};

/* Finds the code that holds the instruction at `address`. */
bool v8_code_find(struct v8_heap *heap, uint64_t address, struct v8_code *code);
/* Fails unless the code was compiled for the function `shared`. */
bool v8_code_calls(struct v8_heap *heap, const struct v8_code *code, uint64_t shared,
		   struct v8_calls *calls);
