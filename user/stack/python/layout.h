/* Where each version of CPython keeps what is read from it. */
#pragma once

#include "stack/runtime.h"

/*
 * Byte offsets, but for those marked as sizes or values. A field that a version lacks is 0.
 * tools/runtimes/python_layouts.py says which C member each one is.
 */
struct python_layout {
	uint32_t minor;

	uint32_t runtime_interpreters, runtime_gil;
	uint32_t interp_next, interp_threads, interp_gil, interp_gc;
	uint32_t gil_holder, gil_locked, gil_waits;
	uint32_t gc_collecting, gc_size;
	uint32_t thread_next, thread_id, thread_tid, thread_frame, thread_cframe;
	uint32_t cframe_previous, cframe_frame;

	uint32_t frame_previous, frame_code, frame_instruction, frame_owner, frame_is_entry;
	uint32_t frame_globals;
	uint32_t owner_shim; /* value: the first owner that means "part of a C frame" */

	uint32_t code_name, code_file, code_lines, code_first_line, code_flags, code_consts;
	uint32_t code_bytecode, code_first_traceable;

	uint32_t object_type, object_size;
	uint32_t type_basic_size, type_next, type_methods, type_flags, type_dict;
	uint32_t bytes_data, tuple_items, dict_keys, cell_value;
	uint32_t text_length, text_state, text_ascii_data, text_data;
	uint32_t function_code, function_globals, function_closure, function_name;

	/* Where _Py_DebugOffsets says that the build has no GIL. */
	uint32_t debug_free_threaded;
};

/* One recognised interpreter. Not changed once found, so both threads may read it. */
struct python {
	struct space *space;
	struct python_layout at;
	uint64_t runtime; /* &_PyRuntime */
	uint64_t code_type; /* &PyCode_Type */
	uint64_t evaluator; /* an address in the module that holds the interpreter */
};

/* Results and `version` are as for runtime_ops.open(). */
int python_find(struct space *space, struct python *python, char **version);

/* The address of something that the interpreter exports, or 0. Not for the sampler. */
uint64_t python_symbol(const struct python *python, const char *name);

/* The pointer or the 32-bit number at `address`, or 0 if it cannot be read. */
uint64_t python_pointer(const struct python *python, uint64_t address);
uint32_t python_number(const struct python *python, uint64_t address);

/* The same, from a copy of a structure. */
static inline uint64_t pointer_at(const void *copy, size_t offset)
{
	uint64_t value;

	memcpy(&value, (const char *)copy + offset, sizeof(value));
	return value;
}

static inline uint32_t number_at(const void *copy, size_t offset)
{
	uint32_t value;

	memcpy(&value, (const char *)copy + offset, sizeof(value));
	return value;
}

/* No offset into a frame, a code object or a string is beyond this, less eight. */
#define PYTHON_HEAD_MAX 256
