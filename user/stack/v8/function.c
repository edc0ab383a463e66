#include "stack/v8/function.h"

#include "stack/v8/position.h"
#include "stack/v8/text.h"

enum {
	SHARED_DATA = 8,
	DEBUG_INFO_SCRIPT = 24,
	SCRIPT_TYPE = 48,
	INTERPRETER_DATA_BYTECODE = 8,
	SCOPE_FLAGS = 8,
	SCOPE_LOCAL_COUNT = 24,
	SCOPE_FIXED_END = 32,
};

enum {
	SCRIPT_TYPE_WASM = 3,
	SCOPE_TYPE = 15,
	SCOPE_TYPE_MODULE = 3, /* until V8 13 */
	HAS_CLASS_VARIABLE = 1 << 10,
	HAS_NAME = 3 << 12,
	HAS_INFERRED_NAME = 1 << 14,
};

enum {
	MAX_LISTED_LOCALS = 74, /* the names of any more are in a table of their own */
	MAX_NAME = 256,
};

/* Where a ScopeInfo has its optional fields; 0 for one that it lacks. */
struct scope_fields {
	uint64_t name, inferred_name, start;
};

uint64_t v8_function_script(struct v8_heap *heap, uint64_t shared)
{
	uint64_t script = v8_field(heap, shared, heap->layout->release.shared_script);
	uint64_t debug_info = v8_cast(heap, script, V8_DEBUG_INFO);

	if (debug_info)
		script = v8_field(heap, debug_info, DEBUG_INFO_SCRIPT);
	script = v8_cast(heap, script, V8_SCRIPT);
	return v8_smi(v8_field(heap, script, SCRIPT_TYPE)) == SCRIPT_TYPE_WASM ? 0 : script;
}

uint64_t v8_bytecode_behind(struct v8_heap *heap, uint64_t data)
{
	if (v8_cast(heap, data, V8_CODE))
		data = v8_field(heap, data, heap->layout->release.code_data);
	if (v8_cast(heap, data, V8_INTERPRETER_DATA))
		data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
	return v8_cast(heap, data, V8_BYTECODE);
}

uint64_t v8_function_bytecode(struct v8_heap *heap, uint64_t shared)
{
	return v8_bytecode_behind(heap, v8_field(heap, shared, SHARED_DATA));
}

struct v8_call v8_call_at(struct v8_heap *heap, uint64_t shared, int64_t offset)
{
	uint64_t table = v8_field(heap, v8_function_bytecode(heap, shared),
				  heap->layout->release.bytecode_positions);

	return (struct v8_call){ shared, v8_position_at(heap, table, offset).offset };
}

/* Returns `*offset` and moves it past `words` if the field is present, and otherwise 0. */
static uint64_t take_field(uint64_t *offset, bool present, uint64_t words)
{
	if (!present)
		return 0;
	*offset += words * V8_WORD;
	return *offset - words * V8_WORD;
}

static struct scope_fields find_fields(struct v8_heap *heap, uint64_t scope)
{
	bool range_first = heap->layout->release.scope_range_first;
	uint64_t flag_word = v8_field(heap, scope, SCOPE_FLAGS), offset = SCOPE_FIXED_END;
	uint32_t flags = range_first ? (uint32_t)flag_word : (uint32_t)v8_smi(flag_word);
	uint32_t locals = v8_smi(v8_field(heap, scope, SCOPE_LOCAL_COUNT));
	struct scope_fields fields = { 0 };

	/* A module has other fields in between, and neither name. */
	if (!range_first && (flags & SCOPE_TYPE) == SCOPE_TYPE_MODULE)
		return fields;
	fields.start = take_field(&offset, range_first, 2);
	take_field(&offset, true, locals > MAX_LISTED_LOCALS ? 1 : locals);
	take_field(&offset, true, locals);
	take_field(&offset, flags & HAS_CLASS_VARIABLE, 1);
	fields.name = take_field(&offset, flags & HAS_NAME, 2);
	fields.inferred_name = take_field(&offset, flags & HAS_INFERRED_NAME, 1);
	if (!range_first)
		fields.start = offset;
	return fields;
}

static uint64_t name_or_scope(struct v8_heap *heap, uint64_t shared)
{
	return v8_field(heap, shared, heap->layout->release.shared_name);
}

int32_t v8_function_start(struct v8_heap *heap, uint64_t shared)
{
	uint64_t scope = v8_cast(heap, name_or_scope(heap, shared), V8_SCOPE_INFO);
	uint64_t field, start;

	if (!scope)
		return -1;
	field = find_fields(heap, scope).start;
	start = field ? v8_field(heap, scope, field) : 0;
	return v8_is_smi(start) ? v8_smi(start) : -1;
}

/* For `exports.load = () => ...` the parser infers a name. Returns 0 if there is neither. */
static uint64_t name_in_scope(struct v8_heap *heap, uint64_t scope)
{
	struct scope_fields fields = find_fields(heap, scope);
	const uint64_t candidates[] = { fields.name, fields.inferred_name };

	for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
		uint64_t name = candidates[i] ? v8_field(heap, scope, candidates[i]) : 0;

		/* An object that cannot be read is returned too, so that the caller fails. */
		if (name && (v8_type_of(heap, &name) < 0 || v8_string_length(heap, name) > 0))
			return name;
	}
	return 0;
}

char *v8_function_name(struct v8_heap *heap, uint64_t shared)
{
	uint64_t name = name_or_scope(heap, shared);
	uint64_t scope = v8_cast(heap, name, V8_SCOPE_INFO);
	g_autofree char *text = NULL;

	if (scope) {
		name = name_in_scope(heap, scope);
		if (!name)
			return frame_string("<anonymous>");
	}
	text = v8_string_text(heap, name, MAX_NAME);
	return frame_string(text && text[0] ? text : NULL);
}
