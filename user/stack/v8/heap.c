#include "stack/v8/heap.h"

#include <string.h>

enum {
	MAP_INSTANCE_TYPE = 12,
	ARRAY_LENGTH = 8,
	ARRAY_START = 16,
	WEAK_BIT = 2,
};

/* In bytes, as a measure of time: some tens of milliseconds for the worst sample. */
enum {
	BUDGET = 32 << 20,
	COST_OF_A_READ = 16,
	MAX_BYTES = 4 << 20,
};

struct v8_heap *v8_heap_new(struct space *space, const struct v8_layout *layout)
{
	struct v8_heap *heap = g_new(struct v8_heap, 1);

	heap->space = space;
	heap->layout = layout;
	heap->budget = BUDGET;
	memset(heap->block_addresses, 0xff, sizeof(heap->block_addresses));
	return heap;
}

static bool pay(struct v8_heap *heap, size_t cost)
{
	heap->budget -= MIN(cost, heap->budget);
	return heap->budget > 0;
}

/* Related objects are allocated together, so one system call serves many fields. */
static const uint8_t *block_at(struct v8_heap *heap, uint64_t address)
{
	size_t slot = address / V8_BLOCK_SIZE % V8_BLOCKS;

	if (heap->block_addresses[slot] != address) {
		heap->block_addresses[slot] = UINT64_MAX;
		if (!pay(heap, V8_BLOCK_SIZE) ||
		    space_read(heap->space, address, heap->blocks[slot], V8_BLOCK_SIZE))
			return NULL;
		heap->block_addresses[slot] = address;
	}
	return heap->blocks[slot];
}

bool v8_read(struct v8_heap *heap, uint64_t address, void *buffer, size_t size)
{
	if (!pay(heap, size + COST_OF_A_READ))
		return false;
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (address + done) % V8_BLOCK_SIZE;
		const uint8_t *block = block_at(heap, address + done - offset);

		if (!block)
			return false;
		part = MIN(size - done, V8_BLOCK_SIZE - offset);
		memcpy((uint8_t *)buffer + done, block + offset, part);
	}
	return true;
}

static uint64_t read_field(struct v8_heap *heap, uint64_t object, uint64_t offset, size_t size)
{
	uint64_t value = 0;

	if (!v8_is_reference(object) || !v8_read(heap, object - V8_TAG + offset, &value, size))
		return 0;
	return value;
}

uint64_t v8_field(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return read_field(heap, object, offset, sizeof(uint64_t));
}

uint32_t v8_field32(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return read_field(heap, object, offset, sizeof(uint32_t));
}

static int instance_type(struct v8_heap *heap, uint64_t map)
{
	return (int)read_field(heap, map, MAP_INSTANCE_TYPE, sizeof(uint16_t));
}

int v8_type_of(struct v8_heap *heap, uint64_t *object)
{
	uint64_t map = v8_field(heap, *object, 0);

	/* The collector leaves the new address, with no tag, in place of the old copy's map. */
	if (v8_is_reference(map + V8_TAG)) {
		*object = map + V8_TAG;
		map = v8_field(heap, *object, 0);
	}
	if (instance_type(heap, v8_field(heap, map, 0)) != heap->layout->types[V8_MAP])
		return -1;
	return instance_type(heap, map);
}

uint64_t v8_cast(struct v8_heap *heap, uint64_t object, enum v8_type type)
{
	int found = v8_type_of(heap, &object);

	return found >= 0 && found == heap->layout->types[type] ? object : 0;
}

static int32_t array_length(struct v8_heap *heap, uint64_t *array)
{
	return v8_type_of(heap, array) < 0 ? -1 : v8_smi(v8_field(heap, *array, ARRAY_LENGTH));
}

uint64_t v8_element(struct v8_heap *heap, uint64_t array, uint32_t index)
{
	if ((int64_t)index >= array_length(heap, &array))
		return 0;
	return v8_field(heap, array, ARRAY_START + (uint64_t)index * V8_WORD) & ~(uint64_t)WEAK_BIT;
}

GBytes *v8_bytes_from(struct v8_heap *heap, uint64_t array, uint64_t start)
{
	int32_t length = array_length(heap, &array);
	g_autoptr(GByteArray) bytes = NULL;

	if (length < 0 || length > MAX_BYTES)
		return NULL;
	bytes = g_byte_array_set_size(g_byte_array_new(), length);
	if (!v8_read(heap, array - V8_TAG + start, bytes->data, length))
		return NULL;
	return g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
}

GBytes *v8_bytes(struct v8_heap *heap, uint64_t array)
{
	return v8_bytes_from(heap, array, ARRAY_START);
}
