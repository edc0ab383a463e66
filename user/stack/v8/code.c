#include "stack/v8/code.h"

#include <string.h>

#include "stack/v8/maglev.h"
#include "stack/v8/position.h"
#include "stack/v8/safepoint.h"

enum {
	INSTRUCTIONS_CODE = 8,
	CODE_INSTRUCTIONS = 32,
	WRAPPER_SHARED = 8,
	CODE_KIND = 15,
	CODE_ALIGNMENT = 32,
	MAX_CODE_SIZE = 1 << 20,
};

struct inlining {
	uint64_t caller_position;
	int32_t literal; /* the inlined function, or -1 for the outermost one again */
	int32_t padding;
};

static enum v8_code_kind kind_of(struct v8_heap *heap, uint64_t code)
{
	const struct v8_layout *layout = heap->layout;
	int kind = (int)(v8_field32(heap, code, layout->release.code_flags) & CODE_KIND);

	if (kind > layout->code_kind_baseline)
		return kind == layout->code_kind_baseline + 1 ? V8_CODE_MAGLEV : V8_CODE_TURBOFAN;
	if (kind == layout->code_kind_baseline)
		return V8_CODE_BASELINE;
	return kind == layout->release.code_kind_regexp ? V8_CODE_REGEXP : V8_CODE_OTHER;
}

/* The Code that describes some instructions. Where they are two objects, each names the other. */
static uint64_t code_of(struct v8_heap *heap, uint64_t instructions)
{
	uint64_t code = v8_cast(heap, instructions, V8_CODE);

	if (code)
		return code;
	code = v8_cast(heap, v8_field(heap, instructions, INSTRUCTIONS_CODE), V8_CODE);
	if (v8_cast(heap, v8_field(heap, code, CODE_INSTRUCTIONS), V8_INSTRUCTIONS) != instructions)
		return 0;
	return code;
}

/*
 * Searches backwards for the header in front of the instructions. A closure's own pointer to its
 * code will not do: it misses code that replaced a running loop, and code since deoptimised.
 */
bool v8_code_find(struct v8_heap *heap, uint64_t address, struct v8_code *code)
{
	for (uint32_t offset = address % CODE_ALIGNMENT; offset < MAX_CODE_SIZE;
	     offset += CODE_ALIGNMENT) {
		uint64_t header = address - offset - heap->layout->instructions_header;
		uint64_t instructions, map;

		if (!v8_read(heap, header, &map, sizeof(map)))
			return false;
		instructions = v8_cast(heap, header + V8_TAG, V8_INSTRUCTIONS);
		if (!instructions)
			continue;
		code->object = code_of(heap, instructions);
		code->kind = kind_of(heap, code->object);
		code->offset = offset;
		code->end = address - offset +
			    v8_field32(heap, code->object, heap->layout->release.code_size);
		return address < code->end;
	}
	return false;
}

static bool baseline_calls(struct v8_heap *heap, const struct v8_code *code, uint64_t shared,
			   struct v8_calls *calls)
{
	uint64_t table = v8_field(heap, code->object, heap->layout->release.code_positions);
	uint64_t bytecode = v8_bytecode_behind(heap, code->object);

	if (!bytecode || bytecode != v8_function_bytecode(heap, shared))
		return false;
	calls->count = 1;
	calls->call[0] = v8_call_at(
		heap, shared, v8_baseline_bytecode_offset(heap, table, bytecode, code->offset));
	return true;
}

static uint64_t unwrap_shared(struct v8_heap *heap, uint64_t object)
{
	if (v8_cast(heap, object, V8_SHARED_WRAPPER))
		object = v8_field(heap, object, WRAPPER_SHARED);
	return v8_cast(heap, object, V8_SHARED);
}

static bool read_inlining(GBytes *inlinings, int32_t index, struct inlining *inlining)
{
	const void *entry = NULL;

	if (inlinings)
		entry = g_bytes_get_region(inlinings, sizeof(*inlining), index * sizeof(*inlining),
					   1);
	if (entry)
		memcpy(inlining, entry, sizeof(*inlining));
	return entry;
}

/* Follows `position` out through the calls that were inlined into `shared`. */
static bool unfold_inlining(struct v8_heap *heap, uint64_t deopt_data, uint64_t shared,
			    struct v8_position position, struct v8_calls *calls)
{
	const struct v8_release *release = &heap->layout->release;
	uint64_t literals = v8_element(heap, deopt_data, release->deopt_literals);
	g_autoptr(GBytes) inlinings = NULL;

	if (position.inlining >= 0)
		inlinings = v8_bytes(heap, v8_element(heap, deopt_data,
						      release->deopt_shared + V8_DEOPT_INLININGS));
	for (calls->count = 0; position.inlining >= 0; calls->count++) {
		struct v8_call *call = &calls->call[calls->count];
		struct inlining inlining;

		if (calls->count == V8_MAX_INLINED - 1 ||
		    !read_inlining(inlinings, position.inlining, &inlining))
			return false;
		*call = (struct v8_call){ shared, position.offset };
		if (inlining.literal >= 0)
			call->shared =
				unwrap_shared(heap, v8_element(heap, literals, inlining.literal));
		if (!call->shared)
			return false;
		position = v8_position_unpack(inlining.caller_position);
	}
	calls->call[calls->count++] = (struct v8_call){ shared, position.offset };
	return true;
}

static bool optimised_calls(struct v8_heap *heap, const struct v8_code *code, uint64_t shared,
			    struct v8_calls *calls)
{
	const struct v8_release *release = &heap->layout->release;
	uint64_t deopt_data = v8_field(heap, code->object, release->code_data);
	uint64_t table = v8_field(heap, code->object, release->code_positions);
	struct v8_safepoint call;

	if (unwrap_shared(heap, v8_element(heap, deopt_data, release->deopt_shared)) != shared)
		return false;
	if (!v8_safepoint_find(heap, code, &call))
		call = (struct v8_safepoint){ code->offset, -1 };
	if (code->kind == V8_CODE_MAGLEV &&
	    v8_maglev_calls(heap, deopt_data, call.deopt_index, calls) &&
	    calls->call[calls->count - 1].shared == shared)
		return true;
	return unfold_inlining(heap, deopt_data, shared, v8_position_at(heap, table, call.offset),
			       calls);
}

bool v8_code_calls(struct v8_heap *heap, const struct v8_code *code, uint64_t shared,
		   struct v8_calls *calls)
{
	if (code->kind == V8_CODE_BASELINE)
		return baseline_calls(heap, code, shared, calls);
	return code->kind > V8_CODE_BASELINE && optimised_calls(heap, code, shared, calls);
}
