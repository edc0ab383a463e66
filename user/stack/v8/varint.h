/* Reads the variable-length numbers that V8's tables are made of. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct v8_cursor {
	const uint8_t *bytes;
	size_t size, next;
};

/* NULL gives a cursor with nothing to read. */
static inline struct v8_cursor v8_cursor_on(GBytes *bytes)
{
	struct v8_cursor cursor = { 0 };

	if (bytes)
		cursor.bytes = g_bytes_get_data(bytes, &cursor.size);
	return cursor;
}

/* Seven bits a byte, least significant first. */
static inline bool v8_take_number(struct v8_cursor *cursor, uint64_t *number)
{
	*number = 0;
	for (unsigned int shift = 0; shift < 64 && cursor->next < cursor->size; shift += 7) {
		uint8_t byte = cursor->bytes[cursor->next++];

		*number |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}
