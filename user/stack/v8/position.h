/* V8's tables from an offset in bytecode or machine code to a place in the source. */
#pragma once

#include "stack/v8/heap.h"

struct v8_position {
	int32_t offset; /* in the script's source, or -1 */
	int32_t inlining; /* which inlined call it is in, or -1 */
};

#define V8_NO_POSITION ((struct v8_position){ -1, -1 })

/* The bytecode offset of a function that has not reached its first bytecode. */
#define V8_FUNCTION_ENTRY (-1)

struct v8_position v8_position_unpack(uint64_t packed);
/* The position that a source position table gives for `code_offset`. */
struct v8_position v8_position_at(struct v8_heap *heap, uint64_t table, int64_t code_offset);
/* The offset in `bytecode` that baseline code at `code_offset` was made from, if it can be told. */
int64_t v8_baseline_bytecode_offset(struct v8_heap *heap, uint64_t table, uint64_t bytecode,
				    uint64_t code_offset);
