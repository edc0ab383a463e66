#include "stack/v8/maglev.h"

#include <string.h>

#include "stack/v8/varint.h"

enum {
	DEOPT_TRANSLATIONS = 0,
	DEOPT_ENTRY_SIZE = 3,
	DEOPT_ENTRY_TRANSLATION = 1,
	LAST_JS_FRAME_OPCODE = 3,
};

/* One step of a translation, with as many of its operands as matter. */
struct operation {
	unsigned int opcode;
	uint64_t operands[3];
};

/* A translation may repeat runs of an earlier one, so both are read in step. */
struct translation {
	const char *operand_counts;
	struct v8_cursor own, basis;
	uint64_t repeats;
};

/* The last opcode means "repeat". Higher ones mean the same, with the count built in. */
static bool take_operation(struct v8_cursor *cursor, const char *operand_counts,
			   struct operation *operation)
{
	unsigned int opcodes = strlen(operand_counts), opcode;

	if (cursor->next >= cursor->size)
		return false;
	opcode = cursor->bytes[cursor->next++];
	if (opcode >= opcodes) {
		*operation = (struct operation){ opcodes - 1, { opcode - opcodes } };
		return true;
	}
	*operation = (struct operation){ .opcode = opcode };
	for (int i = 0; i < operand_counts[opcode] - '0'; i++) {
		uint64_t operand;

		if (!v8_take_number(cursor, &operand))
			return false;
		if (i < (int)G_N_ELEMENTS(operation->operands))
			operation->operands[i] = operand;
	}
	return true;
}

static bool next_operation(struct translation *translation, struct operation *operation)
{
	struct operation earlier;
	bool has_earlier =
		take_operation(&translation->basis, translation->operand_counts, &earlier);

	if (!translation->repeats) {
		if (!take_operation(&translation->own, translation->operand_counts, operation))
			return false;
		if (translation->operand_counts[operation->opcode + 1])
			return true;
		translation->repeats = operation->operands[0];
	}
	if (!has_earlier || !translation->repeats--)
		return false;
	*operation = earlier;
	return true;
}

/* The low bit is the sign. */
static int64_t signed_operand(const struct operation *operation, int index)
{
	int64_t magnitude = (int64_t)(operation->operands[index] >> 1);

	return operation->operands[index] & 1 ? -magnitude : magnitude;
}

/* Returns how many JavaScript frames the translation at `start` has. */
static int64_t begin(struct translation *translation, GBytes *bytes, uint32_t start)
{
	struct operation first;

	translation->own = translation->basis = v8_cursor_on(bytes);
	translation->own.next = start;
	if (!take_operation(&translation->own, translation->operand_counts, &first))
		return 0;
	translation->basis.next = start - first.operands[0];
	take_operation(&translation->basis, translation->operand_counts, &(struct operation){ 0 });
	return signed_operand(&first, 2);
}

bool v8_maglev_calls(struct v8_heap *heap, uint64_t deopt_data, int64_t index,
		     struct v8_calls *calls)
{
	const struct v8_release *release = &heap->layout->release;
	struct translation translation = { .operand_counts = release->translation_operands };
	uint64_t literals = v8_element(heap, deopt_data, release->deopt_literals), start;
	int64_t left;
	g_autoptr(GBytes) bytes = NULL;
	struct operation operation;

	if (index < 0 || !translation.operand_counts)
		return false;
	bytes = v8_bytes(heap, v8_element(heap, deopt_data, DEOPT_TRANSLATIONS));
	start = v8_element(heap, deopt_data,
			   release->deopt_shared + V8_DEOPT_ENTRIES + index * DEOPT_ENTRY_SIZE +
				   DEOPT_ENTRY_TRANSLATION);
	left = begin(&translation, bytes, v8_smi(start));
	if (left <= 0 || left > V8_MAX_INLINED)
		return false;

	/* Outermost first. A frame's operands begin with its bytecode offset and its function. */
	calls->count = left;
	while (left && next_operation(&translation, &operation)) {
		uint64_t shared;

		if (operation.opcode > LAST_JS_FRAME_OPCODE)
			continue;
		shared = v8_cast(heap, v8_element(heap, literals, signed_operand(&operation, 1)),
				 V8_SHARED);
		if (!shared)
			return false;
		calls->call[--left] = v8_call_at(heap, shared, signed_operand(&operation, 0));
	}
	return !left;
}
