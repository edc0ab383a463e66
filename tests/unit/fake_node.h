/*
 * A Node process in miniature, in place of a space: a heap, and a stack with a frame of each tier.
 * It is laid out by the reader's own table, which only the system tests can check.
 */
#pragma once

#include "stack/v8/closure.h"

#define FAKE_BASE UINT64_C(0x123400000000)
#define FAKE_SOURCE "leaf\nhot\r\nwarm\rcold\n"

enum {
	FAKE_STACK_SIZE = 512,
	FAKE_SIZE = 4 * V8_BLOCK_SIZE,
	FAKE_SYMBOLS = 20,
	FAKE_FIRST_TYPE = 200,
	FAKE_OTHER_TYPE = 300,
	FAKE_SEQUENTIAL = 8,
	FAKE_CONS = 9,
	FAKE_SLICED = 11,
	FAKE_BASELINE = 11,
	FAKE_HEADER = 64,
	FAKE_CODE_SIZE = 64,
	FAKE_PC = 40,
	FAKE_DEOPT_DATA = 15,
};

/* The machine frames, innermost first. `leaf` is inlined into `hot`. */
enum {
	HOT,
	WARM,
	COLD,
	FAKE_FRAMES
};

struct fake_function {
	uint64_t shared, scope, bytecode, closure;
};

struct space {
	uint8_t memory[FAKE_SIZE]; /* the stack, and then the heap */
	size_t used;
	bool gone;
	struct {
		const char *name;
		uint64_t address;
	} symbols[FAKE_SYMBOLS];
	size_t symbol_count;

	struct v8_layout layout;
	uint64_t maps[FAKE_OTHER_TYPE + 1];
	uint64_t script, context, inlinings;
	struct fake_function leaf, functions[FAKE_FRAMES];
	struct machine_frame frames[FAKE_FRAMES];
};

#include "fake_space.h"

/* A symbol is kept under a distinctive part of its name. Only the table of sizes has a size. */
int space_symbol(struct space *space, uint64_t near, const char *name, uint64_t *address,
		 uint64_t *size)
{
	for (size_t i = 0; i < space->symbol_count; i++) {
		if (!strstr(name, space->symbols[i].name))
			continue;
		*address = space->symbols[i].address;
		if (size)
			*size = V8_OPERAND_SCALES * 4;
		return 0;
	}
	return -ENOENT;
}

bool space_is_generated(struct space *space, uint64_t address)
{
	return address - FAKE_BASE < FAKE_SIZE;
}

static void put(struct space *space, uint64_t object, uint64_t offset, uint64_t value)
{
	fake_write(space, object - V8_TAG + offset, &value, sizeof(value));
}

static void put32(struct space *space, uint64_t object, uint64_t offset, uint32_t value)
{
	fake_write(space, object - V8_TAG + offset, &value, sizeof(value));
}

static uint64_t smi(uint32_t value)
{
	return (uint64_t)value << 32;
}

static uint64_t new_map(struct space *space, int type)
{
	uint64_t map = space->maps[type] = fake_allocate(space, 16) + V8_TAG;

	put(space, map, 0, space->maps[FAKE_FIRST_TYPE + V8_MAP]);
	put32(space, map, 12, type);
	return map;
}

static uint64_t new_object(struct space *space, int type, size_t size)
{
	uint64_t map = space->maps[type] ? space->maps[type] : new_map(space, type);
	uint64_t object = fake_allocate(space, size) + V8_TAG;

	put(space, object, 0, map);
	return object;
}

static uint64_t new_array(struct space *space, const void *items, size_t count, size_t item_size)
{
	uint64_t array = new_object(space, FAKE_OTHER_TYPE, 16 + count * item_size);

	put(space, array, 8, smi(count));
	fake_write(space, array - V8_TAG + 16, items, count * item_size);
	return array;
}

static uint64_t new_string(struct space *space, const char *text)
{
	uint64_t string = new_object(space, FAKE_SEQUENTIAL, 16 + strlen(text));

	put32(space, string, 12, strlen(text));
	fake_write(space, string - V8_TAG + 16, text, strlen(text));
	return string;
}

static uint64_t new_indirect_string(struct space *space, int type, uint32_t length, uint64_t first,
				    uint64_t second)
{
	uint64_t string = new_object(space, type, 32);

	put32(space, string, 12, length);
	put(space, string, 16, first);
	put(space, string, 24, second);
	return string;
}

static void add_symbol(struct space *space, const char *name, const void *value, size_t size)
{
	uint64_t address = fake_allocate(space, size);

	fake_write(space, address, value, size);
	space->symbols[space->symbol_count].name = name;
	space->symbols[space->symbol_count++].address = address;
}

static void add_constant(struct space *space, const char *name, int32_t value)
{
	add_symbol(space, name, &value, sizeof(value));
}

static void fake_node_symbols(struct space *space, int major, int minor, int tagged_size)
{
	static const char *const types[V8_TYPE_COUNT] = {
		[V8_BYTECODE] = "__BYTECODE_ARRAY_TYPE",
		[V8_CODE] = "__CODE_TYPE",
		[V8_DEBUG_INFO] = "__DEBUG_INFO_TYPE",
		[V8_INSTRUCTIONS] = "__INSTRUCTION_STREAM_TYPE",
		[V8_INTERPRETER_DATA] = "__INTERPRETER_DATA_TYPE",
		[V8_MAP] = "__MAP_TYPE",
		[V8_SCOPE_INFO] = "__SCOPE_INFO_TYPE",
		[V8_SCRIPT] = "__SCRIPT_TYPE",
		[V8_SHARED] = "__SHARED_FUNCTION_INFO_TYPE",
		[V8_SHARED_WRAPPER] = "__SHARED_FUNCTION_INFO_WRAPPER_TYPE",
	};
	static const uint8_t sizes[V8_OPERAND_SCALES][4] = { { 1, 1, 2 },
							     { 1, 1, 3 },
							     { 1, 1, 5 } };
	uint64_t version[2];

	memset(space, 0, sizeof(*space));
	space->used = FAKE_STACK_SIZE;
	version[0] = fake_allocate(space, version[1] = strlen("1.2.3"));
	fake_write(space, version[0], "1.2.3", version[1]);
	add_symbol(space, "per_process8metadata", version, sizeof(version));
	add_symbol(space, "kBytecodeSizes", sizes, sizeof(sizes));
	add_constant(space, "major_", major);
	add_constant(space, "minor_", minor);
	add_constant(space, "TaggedSize", tagged_size);
	add_constant(space, "CodeKindBaseline", FAKE_BASELINE);
	add_constant(space, "instruction_start", FAKE_HEADER);
	for (int type = 0; type < V8_TYPE_COUNT; type++)
		if (major > 10 || type != V8_INSTRUCTIONS)
			add_constant(space, types[type], FAKE_FIRST_TYPE + type);
}

static uint64_t new_typed(struct space *space, enum v8_type type, size_t size)
{
	return new_object(space, space->layout.types[type], size);
}

static uint64_t packed_position(const char *name, int inlining)
{
	return (uint64_t)(strstr(FAKE_SOURCE, name) - FAKE_SOURCE + 1) << 1 |
	       (uint64_t)(inlining + 1) << 31;
}

/* One entry, at code offset 3. */
static uint64_t new_position_table(struct space *space, uint64_t position)
{
	uint8_t bytes[16] = { 4 << space->layout.release.position_flag_bits };
	size_t size = 1;

	for (uint64_t rest = position << 1; rest; rest >>= 7)
		bytes[size++] = (rest & 0x7f) | (rest > 0x7f ? 0x80 : 0);
	return new_array(space, bytes, size, 1);
}

/* It starts on the first line, and from its second instruction on is where its name is. */
static struct fake_function new_function(struct space *space, const char *name)
{
	static const uint8_t instructions[] = { 0, 2, 9, 9, 2, 9 };
	const struct v8_release *release = &space->layout.release;
	struct fake_function function;

	function.scope = new_typed(space, V8_SCOPE_INFO, 64);
	put(space, function.scope, 8, release->scope_range_first ? 1 << 12 : smi(1 << 12));
	put(space, function.scope, release->scope_range_first ? 48 : 32, new_string(space, name));

	function.bytecode = new_typed(space, V8_BYTECODE, 80);
	put(space, function.bytecode, 8, smi(sizeof(instructions)));
	put(space, function.bytecode, release->bytecode_positions,
	    new_position_table(space, packed_position(name, -1)));
	fake_write(space, function.bytecode - V8_TAG + release->bytecode_start, instructions,
		   sizeof(instructions));

	function.shared = new_typed(space, V8_SHARED, 48);
	put(space, function.shared, 8, function.bytecode);
	put(space, function.shared, release->shared_name, function.scope);
	put(space, function.shared, release->shared_script, space->script);

	function.closure = new_object(space, FAKE_OTHER_TYPE, 48);
	put(space, function.closure, release->closure_shared, function.shared);
	put(space, function.closure, release->closure_shared + 8, space->context);
	return function;
}

/* Returns an address in its instructions. */
static uint64_t new_code(struct space *space, int kind, uint64_t data, uint64_t positions)
{
	const struct v8_release *release = &space->layout.release;
	uint64_t instructions = new_typed(space, V8_INSTRUCTIONS, FAKE_HEADER + 96);
	uint64_t code = release->major > 10 ? new_typed(space, V8_CODE, 64) : instructions;

	put(space, instructions, 8, code);
	put(space, code, 32, instructions);
	put(space, code, release->code_data, data);
	put(space, code, release->code_positions, positions);
	put32(space, code, release->code_flags, kind);
	put32(space, code, release->code_size, FAKE_CODE_SIZE);
	return instructions - V8_TAG + FAKE_HEADER + FAKE_PC;
}

/* It has one call, whose translation repeats the first frame of an earlier one. */
static uint64_t new_maglev_code(struct space *space, uint64_t *data)
{
	const struct v8_release *release = &space->layout.release;
	const char *counts = release->translation_operands;
	const uint8_t begin = strstr(counts, "033") + 1 - counts, repeat_one = strlen(counts) + 1;
	/* A beginning: distance back, frames, frames. A frame: offset, function, height. */
	const uint8_t translations[] = { begin, 0, 2, 2,	  2, 8, 2, 0, begin,
					 8,	4, 4, repeat_one, 2, 8, 0, 0 };
	const uint32_t header[] = { 1, 1 | 1 << 4 | 1 << 7 };
	const uint8_t safepoint[] = { FAKE_PC + 1, 1, 0, 0 };
	uint64_t pc;

	data[0] = new_array(space, translations, sizeof(translations), 1);
	data[release->deopt_shared + V8_DEOPT_ENTRIES + 1] = smi(8);
	pc = new_code(space, FAKE_BASELINE + 1, new_array(space, data, FAKE_DEOPT_DATA, V8_WORD),
		      0);
	fake_write(space, pc - FAKE_PC + FAKE_CODE_SIZE + release->safepoint_count, header,
		   sizeof(header));
	fake_write(space, pc - FAKE_PC + FAKE_CODE_SIZE + 16, safepoint, sizeof(safepoint));
	return pc;
}

static uint64_t new_optimised_code(struct space *space)
{
	const struct v8_release *release = &space->layout.release;
	uint64_t inlining[] = { packed_position("hot", -1), 0 };
	uint64_t weak_literals[] = { space->leaf.shared | 2, space->functions[HOT].shared | 2 };
	uint64_t data[FAKE_DEOPT_DATA] = { 0 };

	data[release->deopt_literals] = new_array(space, weak_literals, 2, V8_WORD);
	data[release->deopt_shared] = space->functions[HOT].shared;
	if (release->translation_operands)
		return new_maglev_code(space, data);
	space->inlinings = new_array(space, inlining, sizeof(inlining), 1);
	data[release->deopt_shared + V8_DEOPT_INLININGS] = space->inlinings;
	return new_code(space, FAKE_BASELINE + 2, new_array(space, data, FAKE_DEOPT_DATA, V8_WORD),
			new_position_table(space, packed_position("leaf", 0)));
}

static uint64_t new_script(struct space *space)
{
	uint64_t script = new_typed(space, V8_SCRIPT, 72);
	uint64_t url = new_string(space, "--file:///srv/my%20app.mjs?v=1");

	put(space, script, 8,
	    new_indirect_string(space, FAKE_CONS, strlen(FAKE_SOURCE),
				new_string(space, "leaf\nhot\r"),
				new_string(space, "\nwarm\rcold\n")));
	put(space, script, 16, new_indirect_string(space, FAKE_SLICED, 28, url, smi(2)));
	return script;
}

static void set_slot(struct space *space, int frame, int slot, uint64_t value)
{
	fake_write(space, space->frames[frame].fp + slot, &value, sizeof(value));
}

static void add_frame(struct space *space, int index, uint64_t pc)
{
	static const struct frame nameless;
	uint64_t sp = FAKE_BASE + index * 80, fp = sp + 64;

	space->frames[index] = (struct machine_frame){
		.pc = pc,
		.sp = sp,
		.fp = fp,
		.cfa = fp + 16,
		.generated = index != COLD,
		.no_cfi = true,
		.names = &nameless,
		.name_count = 1,
	};
	set_slot(space, index, 0, fp + 80);
	set_slot(space, index, V8_FP_CONTEXT, space->context);
	set_slot(space, index, V8_FP_CLOSURE, space->functions[index].closure);
	if (index != HOT)
		set_slot(space, index, V8_FP_BYTECODE, space->functions[index].bytecode);
}

/* The V8 of each Node that can be read. */
static const int fake_releases[][2] = { { 10, 2 }, { 11, 3 }, { 12, 4 }, { 13, 6 }, { 14, 6 } };

static void fake_node_build(struct space *space, size_t release)
{
	static const uint8_t baseline_lengths[] = { 10, 20, 30 };
	g_autofree char *version = NULL;

	fake_node_symbols(space, fake_releases[release][0], fake_releases[release][1], V8_WORD);
	if (v8_layout_read(space, &space->layout, &version))
		g_assert_not_reached();
	new_map(space, FAKE_FIRST_TYPE + V8_MAP);
	space->script = new_script(space);
	space->context = new_object(space, FAKE_OTHER_TYPE, 8);
	space->leaf = new_function(space, "leaf");
	space->functions[HOT] = new_function(space, "hot");
	space->functions[WARM] = new_function(space, "warm");
	space->functions[COLD] = new_function(space, "cold");

	add_frame(space, HOT, new_optimised_code(space));
	add_frame(space, WARM,
		  new_code(space, FAKE_BASELINE, space->functions[WARM].bytecode,
			   new_array(space, baseline_lengths, sizeof(baseline_lengths), 1)));
	add_frame(space, COLD, 0x400000);
	set_slot(space, COLD, V8_FP_BYTECODE_OFFSET,
		 smi(space->layout.release.bytecode_start - V8_TAG + 4));
}

static struct capture fake_node_capture(const struct space *space)
{
	return (struct capture){
		.pc = space->frames[HOT].pc,
		.regs[CAPTURE_SP] = FAKE_BASE,
		.stack = g_bytes_new(space->memory, FAKE_STACK_SIZE),
	};
}

/*
 * Reads a process that has been damaged. The first byte of `input` chooses the release and whether
 * notes are taken; then come edits, each a two-byte offset, a length and that many bytes.
 */
static void fake_node_read_damaged(const uint8_t *input, size_t size)
{
	static struct space space;
	g_autofree char *version = NULL;
	struct capture capture;
	void *state;

	fake_node_build(&space, input[0] / 2 % G_N_ELEMENTS(fake_releases));
	for (size_t at = 1, length; at + 3 < size; at += 3 + length) {
		size_t offset = (input[at] | input[at + 1] << 8) % space.used;

		length = MIN(MIN(input[at + 2] % 16U, size - at - 3), space.used - offset);
		memcpy(space.memory + offset, input + at + 3, length);
	}
	if (v8_runtime.open(&space, &state, &version))
		return;
	capture = fake_node_capture(&space);
	if (input[0] % 2)
		v8_runtime.capture(state, &capture);
	/* The second time, what the first has cached is used. */
	for (int round = 0; round < 2; round++) {
		struct stack *stack = stack_new();

		v8_runtime.merge(state, &capture, space.frames, FAKE_FRAMES, stack);
		for (unsigned int i = 0; i < stack->depth; i++)
			g_assert(stack->frames[i].lang != LANG_JS ||
				 g_utf8_validate(stack->frames[i].function, -1, NULL));
		stack_unref(stack);
	}
	capture_clear(&capture);
	v8_runtime.close(state);
}
