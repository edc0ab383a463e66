/* Where one build of V8 keeps what the reader needs. Offsets are bytes into an object. */
#pragma once

#include "stack/runtime.h"

enum v8_type {
	V8_BYTECODE,
	V8_CODE,
	V8_DEBUG_INFO,
	V8_INSTRUCTIONS, /* holds machine code: an InstructionStream, or in V8 10 the Code itself */
	V8_INTERPRETER_DATA,
	V8_MAP,
	V8_SCOPE_INFO,
	V8_SCRIPT,
	V8_SHARED, /* SharedFunctionInfo: what all closures of one function have in common */
	V8_SHARED_WRAPPER,
	V8_TYPE_COUNT
};

/* What the v8dbg_* symbols leave out, or name differently in each release. */
struct v8_release {
	int major, minor;
	uint8_t closure_shared; /* the context follows it */
	uint8_t shared_name, shared_script;
	uint8_t bytecode_positions, bytecode_start;
	uint8_t code_data, code_positions, code_flags, code_size;
	uint8_t deopt_literals, deopt_shared; /* indexes in DeoptimizationData */
	uint8_t safepoint_count;
	uint8_t code_kind_regexp;
	uint8_t position_flag_bits; /* below the code offset in an entry of a position table */
	bool scope_range_first; /* a ScopeInfo's source range comes before its variables */
	const char *translation_operands; /* a digit for each opcode; NULL before Maglev */
};

/* Indexes in DeoptimizationData, counted from `deopt_shared`. */
enum {
	V8_DEOPT_INLININGS = 1,
	V8_DEOPT_ENTRIES = 5,
};

enum {
	V8_OPERAND_SCALES = 3,
	V8_OPCODES = 256
};

struct v8_layout {
	struct v8_release release;
	int32_t types[V8_TYPE_COUNT]; /* -1 for one that this release lacks */
	int32_t instructions_header;
	int32_t code_kind_baseline; /* Maglev and Turbofan follow it */
	uint8_t bytecode_sizes[V8_OPERAND_SCALES][V8_OPCODES]; /* 0 if unknown */
	uint64_t anchor; /* an address in the module that holds V8 */
};

/* Returns as runtime_ops.open() does. */
int v8_layout_read(struct space *space, struct v8_layout *layout, char **version);
