/*
 * A view of a running V8 heap, for the length of one sample.
 *
 * Objects are passed as V8 passes them: the address plus a tag. 0 stands for no object and for a
 * field that cannot be read. It is of no type, so a chain of reads needs one check, at its end.
 */
#pragma once

#include "stack/v8/layout.h"

enum {
	V8_TAG = 1,
	V8_WORD = 8,
	V8_BLOCK_SIZE = 2048,
	V8_BLOCKS = 32,
};

struct v8_heap {
	struct space *space;
	const struct v8_layout *layout;
	/* Every read is paid from this, which bounds every walk. Once it is 0, all reads fail. */
	size_t budget;
	uint64_t block_addresses[V8_BLOCKS];
	uint8_t blocks[V8_BLOCKS][V8_BLOCK_SIZE];
};

/* Whether a word could be a strong reference to an object. */
static inline bool v8_is_reference(uint64_t word)
{
	return word % V8_WORD == V8_TAG && word > 0x10000 && word >> 48 == 0;
}

/* A small integer (Smi) is kept in the upper half of a word. */
static inline bool v8_is_smi(uint64_t word)
{
	return (uint32_t)word == 0;
}

static inline int32_t v8_smi(uint64_t word)
{
	return (int32_t)(word >> 32);
}

/* Free it with g_free(). */
struct v8_heap *v8_heap_new(struct space *space, const struct v8_layout *layout);
bool v8_read(struct v8_heap *heap, uint64_t address, void *buffer, size_t size);

uint64_t v8_field(struct v8_heap *heap, uint64_t object, uint64_t offset);
uint32_t v8_field32(struct v8_heap *heap, uint64_t object, uint64_t offset);

/* The instance type, or -1. If the collector is moving the object, updates `object`. */
int v8_type_of(struct v8_heap *heap, uint64_t *object);
/* The object where it is now if it has that type, and otherwise 0. */
uint64_t v8_cast(struct v8_heap *heap, uint64_t object, enum v8_type type);

/* An element of any kind of fixed array, as a strong reference. */
uint64_t v8_element(struct v8_heap *heap, uint64_t array, uint32_t index);
/* A copy of an array of bytes whose contents begin at offset `start`, or NULL. */
GBytes *v8_bytes_from(struct v8_heap *heap, uint64_t array, uint64_t start);
/* The same for a plain ByteArray. */
GBytes *v8_bytes(struct v8_heap *heap, uint64_t array);
