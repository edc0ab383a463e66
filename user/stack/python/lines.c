#include "stack/python/lines.h"

/* Lines are unsigned so that a damaged table wraps around instead of overflowing. */

/* 3.9: pairs of the distance to the next change of line, and that change. */
static uint32_t line_from_starts(const uint8_t *table, size_t size, uint32_t line, uint64_t offset)
{
	uint64_t start = 0;

	for (size_t i = 0; i + 1 < size; i += 2) {
		start += table[i];
		if (start > offset)
			break;
		line += (int8_t)table[i + 1];
	}
	return line;
}

/* 3.10: pairs of the length of a range, and the change of line that leads into it. */
static uint32_t line_from_ranges(const uint8_t *table, size_t size, uint32_t line, uint64_t offset)
{
	enum {
		NO_LINE = 0x80
	};
	uint64_t end = 0;

	for (size_t i = 0; i + 1 < size; i += 2) {
		if (table[i + 1] != NO_LINE)
			line += (int8_t)table[i + 1];
		end += table[i];
		if (end > offset)
			return table[i + 1] == NO_LINE ? 0 : line;
	}
	return 0;
}

/* Six bits to a byte, lowest first, bit 6 for "more"; the value's lowest bit is its sign. */
static uint32_t signed_varint(const uint8_t *bytes, size_t size)
{
	uint32_t value = 0;

	for (size_t i = 0; i < size && i * 6 < 32; i++) {
		value |= (uint32_t)(bytes[i] & 0x3f) << i * 6;
		if (!(bytes[i] & 0x40))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: only an entry's first byte has bit 7 set, and it gives the form and the length. */
static uint32_t line_from_locations(const uint8_t *table, size_t size, uint32_t line,
				    uint64_t offset)
{
	enum {
		SAME_LINE = 10, /* the next two forms are one and two lines on */
		NO_COLUMNS = 13,
		LONG = 14,
		NO_LOCATION = 15
	};
	uint64_t end = 0;

	for (size_t i = 0; i < size; i++) {
		unsigned int form = table[i] >> 3 & 0xf;

		if (!(table[i] & 0x80))
			continue;
		if (form == NO_COLUMNS || form == LONG)
			line += signed_varint(table + i + 1, size - i - 1);
		else if (form > SAME_LINE && form < NO_COLUMNS)
			line += form - SAME_LINE;
		end += ((table[i] & 7) + 1) * 2;
		if (end > offset)
			return form == NO_LOCATION ? 0 : line;
	}
	return 0;
}

uint32_t python_line(unsigned int minor, const uint8_t *table, size_t size, uint32_t first_line,
		     uint64_t offset)
{
	if (minor == 9)
		return line_from_starts(table, size, first_line, offset);
	if (minor == 10)
		return line_from_ranges(table, size, first_line, offset);
	return line_from_locations(table, size, first_line, offset);
}
