#include "stack/v8/position.h"

#include "stack/v8/varint.h"

enum {
	PACKED_EXTERNAL = 1, /* a line of V8's own source */
	OPCODE_WIDE = 0,
	OPCODE_EXTRA_WIDE = 1,
};

/* The low bit is the sign. */
static uint64_t unzigzag(uint64_t number)
{
	return (number >> 1) ^ -(number & 1);
}

struct v8_position v8_position_unpack(uint64_t packed)
{
	if (packed & PACKED_EXTERNAL)
		return V8_NO_POSITION;
	return (struct v8_position){ .offset = (int32_t)(packed >> 1 & 0x3fffffff) - 1,
				     .inlining = (int32_t)(packed >> 31 & 0xffff) - 1 };
}

struct v8_position v8_position_at(struct v8_heap *heap, uint64_t table, int64_t code_offset)
{
	g_autoptr(GBytes) bytes = v8_bytes(heap, table);
	struct v8_cursor cursor = v8_cursor_on(bytes);
	struct v8_position found = V8_NO_POSITION;
	uint64_t advance, change, packed = 0;
	int64_t offset = V8_FUNCTION_ENTRY;

	/* Each entry is the distance from the last one, in code and then in source. */
	while (v8_take_number(&cursor, &advance) && v8_take_number(&cursor, &change)) {
		offset += (uint32_t)advance >> heap->layout->release.position_flag_bits;
		if (offset > code_offset)
			break;
		packed += unzigzag(change);
		if (!(packed & PACKED_EXTERNAL))
			found = v8_position_unpack(packed);
	}
	return found;
}

/* The size of the instruction at `offset`, with its prefix, or 0. */
static unsigned int instruction_size(const struct v8_layout *layout, const struct v8_cursor *code,
				     size_t offset)
{
	unsigned int size;
	uint8_t opcode;

	if (offset >= code->size)
		return 0;
	opcode = code->bytes[offset];
	if (opcode != OPCODE_WIDE && opcode != OPCODE_EXTRA_WIDE)
		return layout->bytecode_sizes[0][opcode];
	if (offset + 1 >= code->size)
		return 0;
	size = layout->bytecode_sizes[opcode == OPCODE_WIDE ? 1 : 2][code->bytes[offset + 1]];
	return size ? 1 + size : 0;
}

int64_t v8_baseline_bytecode_offset(struct v8_heap *heap, uint64_t table, uint64_t bytecode,
				    uint64_t code_offset)
{
	g_autoptr(GBytes) table_bytes = v8_bytes(heap, table);
	g_autoptr(GBytes) code_bytes =
		v8_bytes_from(heap, bytecode, heap->layout->release.bytecode_start);
	struct v8_cursor lengths = v8_cursor_on(table_bytes), code = v8_cursor_on(code_bytes);
	uint64_t end, length;

	/* The table has the length of the prologue, then of the code for each instruction. */
	if (!v8_take_number(&lengths, &end) || code_offset < end)
		return V8_FUNCTION_ENTRY;
	for (size_t offset = 0, size; v8_take_number(&lengths, &length); offset += size) {
		size = instruction_size(heap->layout, &code, offset);
		if (!size)
			break;
		end += length;
		if (code_offset < end)
			return (int64_t)offset;
	}
	return V8_FUNCTION_ENTRY;
}
