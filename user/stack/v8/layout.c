#include "stack/v8/layout.h"

#include <errno.h>
#include <string.h>

/* From translation-opcode.h. */
#define TRANSLATION_OPERANDS_12 "5333213432103311111111111111111101111121"
#define TRANSLATION_OPERANDS_13 "643321343331003311101111111111111111101111121"

/* A Node release line keeps one V8 release for life. */
static const struct v8_release releases[] = {
	/* clang-format off */
	{ /* Node 18 */
		.major = 10, .minor = 2,
		.closure_shared = 24, .shared_name = 16, .shared_script = 32,
		.bytecode_positions = 32, .bytecode_start = 56,
		.code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 40,
		.deopt_literals = 2, .deopt_shared = 6,
		.code_kind_regexp = 3, .position_flag_bits = 1,
	}, { /* Node 20 */
		.major = 11, .minor = 3,
		.closure_shared = 24, .shared_name = 16, .shared_script = 32,
		.bytecode_positions = 32, .bytecode_start = 54,
		.code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 56,
		.deopt_literals = 2, .deopt_shared = 6,
		.code_kind_regexp = 3, .position_flag_bits = 1,
	}, { /* Node 22 */
		.major = 12, .minor = 4,
		.closure_shared = 32, .shared_name = 16, .shared_script = 32,
		.bytecode_positions = 24, .bytecode_start = 64,
		.code_data = 8, .code_positions = 16, .code_flags = 48, .code_size = 52,
		.deopt_literals = 2, .deopt_shared = 6,
		.code_kind_regexp = 3, .position_flag_bits = 1,
		.translation_operands = TRANSLATION_OPERANDS_12,
	}, { /* Node 24 */
		.major = 13, .minor = 6,
		.closure_shared = 32, .shared_name = 24, .shared_script = 40,
		.bytecode_positions = 24, .bytecode_start = 64,
		.code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56,
		.deopt_literals = 3, .deopt_shared = 7,
		.code_kind_regexp = 3, .position_flag_bits = 1, .scope_range_first = true,
		.translation_operands = TRANSLATION_OPERANDS_13, .safepoint_count = 4,
	}, { /* Node 26 */
		.major = 14, .minor = 6,
		.closure_shared = 32, .shared_name = 24, .shared_script = 40,
		.bytecode_positions = 24, .bytecode_start = 64,
		.code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56,
		.deopt_literals = 3, .deopt_shared = 7,
		.code_kind_regexp = 4, .position_flag_bits = 2, .scope_range_first = true,
		.translation_operands = TRANSLATION_OPERANDS_13, .safepoint_count = 4,
	},
	/* clang-format on */
};

/* Instance types are numbered when V8 is built, so they depend on its build options too. */
static const char *const type_symbols[V8_TYPE_COUNT] = {
	[V8_BYTECODE] = "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE",
	[V8_CODE] = "v8dbg_type_Code__CODE_TYPE",
	[V8_DEBUG_INFO] = "v8dbg_type_DebugInfo__DEBUG_INFO_TYPE",
	[V8_INSTRUCTIONS] = "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE",
	[V8_INTERPRETER_DATA] = "v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE",
	[V8_MAP] = "v8dbg_type_Map__MAP_TYPE",
	[V8_SCOPE_INFO] = "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE",
	[V8_SCRIPT] = "v8dbg_type_Script__SCRIPT_TYPE",
	[V8_SHARED] = "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE",
	[V8_SHARED_WRAPPER] =
		"v8dbg_type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE",
};

/* The value of an int in V8's module, or -1. */
static int32_t constant(struct space *space, const struct v8_layout *layout, const char *name)
{
	uint64_t address;
	int32_t value;

	if (space_symbol(space, layout->anchor, name, &address, NULL) ||
	    space_read(space, address, &value, sizeof(value)))
		return -1;
	return value;
}

/* process.versions.node is the first member of Node's metadata, a libstdc++ string. */
static int read_node_version(struct space *space, uint64_t metadata, char *text, size_t size)
{
	struct {
		uint64_t chars, length;
	} string;

	if (space_read(space, metadata, &string, sizeof(string)) || !string.chars)
		return -EAGAIN;
	if (string.length >= size || space_read(space, string.chars, text, string.length))
		string.length = 0;
	text[string.length] = '\0';
	return 0;
}

static const struct v8_release *find_release(int major, int minor)
{
	for (size_t i = 0; i < G_N_ELEMENTS(releases); i++)
		if (releases[i].major == major && releases[i].minor == minor)
			return &releases[i];
	return NULL;
}

/* Only lines in baseline code depend on these, and a stripped Node 24 does not export them. */
static void read_bytecode_sizes(struct space *space, struct v8_layout *layout)
{
	uint64_t address, size;

	if (space_symbol(space, layout->anchor,
			 "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE", &address,
			 &size) ||
	    size > sizeof(layout->bytecode_sizes))
		return;
	size /= V8_OPERAND_SCALES;
	for (int scale = 0; scale < V8_OPERAND_SCALES; scale++)
		space_read(space, address + scale * size, layout->bytecode_sizes[scale], size);
}

static bool read_constants(struct space *space, struct v8_layout *layout)
{
	const char *header = "v8dbg_class_InstructionStream__instruction_start__uintptr_t";

	for (int type = 0; type < V8_TYPE_COUNT; type++)
		layout->types[type] = constant(space, layout, type_symbols[type]);
	if (layout->types[V8_INSTRUCTIONS] < 0) {
		layout->types[V8_INSTRUCTIONS] = layout->types[V8_CODE];
		header = "v8dbg_class_Code__instruction_start__uintptr_t";
	}
	layout->instructions_header = constant(space, layout, header);
	layout->code_kind_baseline = constant(space, layout, "v8dbg_CodeKindBaseline");

	for (int type = 0; type < V8_TYPE_COUNT; type++)
		if (layout->types[type] < 0 && type != V8_SHARED_WRAPPER)
			return false;
	/* With compressed pointers every offset is different. */
	return layout->instructions_header > 0 && layout->code_kind_baseline > 0 &&
	       constant(space, layout, "v8dbg_TaggedSize") == sizeof(uint64_t);
}

int v8_layout_read(struct space *space, struct v8_layout *layout, char **version)
{
	const struct v8_release *release;
	int major, minor, err;
	char node[32];

	memset(layout, 0, sizeof(*layout));
	if (space_symbol(space, 0, "_ZN4node11per_process8metadataE", &layout->anchor, NULL))
		return -ENOENT;
	err = read_node_version(space, layout->anchor, node, sizeof(node));
	if (err)
		return err;
	*version = g_strdup_printf("Node %s", node[0] ? node : "of an unknown version");

	major = constant(space, layout, "_ZN2v88internal7Version6major_E");
	minor = constant(space, layout, "_ZN2v88internal7Version6minor_E");
	release = find_release(major, minor);
	if (!release || !read_constants(space, layout))
		return -ENOTSUP;
	layout->release = *release;
	read_bytecode_sizes(space, layout);
	return 0;
}
