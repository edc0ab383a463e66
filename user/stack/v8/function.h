/* Functions, each known by its SharedFunctionInfo. */
#pragma once

#include "stack/v8/heap.h"

struct v8_call {
	uint64_t shared;
	int32_t position; /* in its script's source, or -1 */
};

/* Its Script, or 0 for a function that is built into V8 or made from WebAssembly. */
uint64_t v8_function_script(struct v8_heap *heap, uint64_t shared);
/* Its BytecodeArray, or 0. */
uint64_t v8_function_bytecode(struct v8_heap *heap, uint64_t shared);
/* The BytecodeArray that `data` is or was compiled from, or 0. */
uint64_t v8_bytecode_behind(struct v8_heap *heap, uint64_t data);
/* A call of it that has reached `offset` in its bytecode. */
struct v8_call v8_call_at(struct v8_heap *heap, uint64_t shared, int64_t offset);
/* Its position in its script's source, or -1. */
int32_t v8_function_start(struct v8_heap *heap, uint64_t shared);
/* From frame_string(), or NULL if it cannot be read. */
char *v8_function_name(struct v8_heap *heap, uint64_t shared);
