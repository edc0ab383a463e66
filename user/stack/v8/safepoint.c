#include "stack/v8/safepoint.h"

#include <string.h>

enum {
	MAGLEV_HEADER_SIZE = 16
};

struct header {
	uint32_t count;
	uint32_t has_deopts : 1, registers_size : 3, pc_size : 3, index_size : 3;
};

static uint32_t little_endian(const uint8_t *bytes, size_t size)
{
	uint32_t value = 0;

	memcpy(&value, bytes, MIN(size, sizeof(value)));
	return value;
}

bool v8_safepoint_find(struct v8_heap *heap, const struct v8_code *code, struct v8_safepoint *found)
{
	uint64_t header_at = code->end + heap->layout->release.safepoint_count, at;
	bool maglev = code->kind == V8_CODE_MAGLEV;
	struct header header;
	uint8_t entry[32];
	size_t size;

	if (!v8_read(heap, header_at, &header, sizeof(header)) || !header.has_deopts)
		return false;
	at = maglev ? code->end + MAGLEV_HEADER_SIZE : header_at + sizeof(header);
	size = 2 * header.pc_size + header.index_size + maglev + header.registers_size;

	/* An entry begins: return address, deopt index plus one, trampoline plus one. */
	for (; header.count-- && v8_read(heap, at, entry, size); at += size) {
		const uint8_t *index = entry + header.pc_size,
			      *trampoline = index + header.index_size;

		found->offset = little_endian(entry, header.pc_size) - 1;
		found->deopt_index = (int64_t)little_endian(index, header.index_size) - 1;
		if (found->offset == code->offset ||
		    little_endian(trampoline, header.pc_size) == code->offset + 2)
			return true;
	}
	return false;
}
