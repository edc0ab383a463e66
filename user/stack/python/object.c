#include "stack/python/object.h"

#define TEXT_MAX_CHARACTERS 4096
#define BYTES_MAX_SIZE (256 * 1024)

/* The bit fields of PyASCIIObject.state. */
#define STATE_WIDTH(state) ((state) >> 2 & 7)
#define STATE_COMPACT (1 << 5)
#define STATE_ASCII (1 << 6)

/* Python spells a byte of a path that is not UTF-8 as this plus the byte. */
#define SURROGATE_ESCAPE 0xdc00

static struct python_copy copy_range(const struct python *python, uint64_t address, uint32_t start,
				     uint32_t width, uint32_t length)
{
	uint32_t size = start + width * length;
	g_autofree uint8_t *bytes = g_malloc(size);

	if (space_read(python->space, address, bytes, size))
		return (struct python_copy){ 0 };
	return (struct python_copy){ address, g_steal_pointer(&bytes), size, start, width };
}

struct python_copy python_copy_str(const struct python *python, uint64_t address)
{
	const struct python_layout *at = &python->at;
	uint8_t head[PYTHON_HEAD_MAX];
	uint32_t state, width, data;
	uint64_t length;

	if (space_read(python->space, address, head, at->text_ascii_data))
		return (struct python_copy){ 0 };
	length = pointer_at(head, at->text_length);
	state = number_at(head, at->text_state);
	width = STATE_WIDTH(state);
	if (!(state & STATE_COMPACT) || length > TEXT_MAX_CHARACTERS ||
	    (width != 1 && width != 2 && width != 4))
		return (struct python_copy){ 0 };
	data = state & STATE_ASCII ? at->text_ascii_data : at->text_data;
	return copy_range(python, address + at->text_length, data - at->text_length, width, length);
}

struct python_copy python_copy_bytes(const struct python *python, uint64_t address)
{
	const struct python_layout *at = &python->at;
	uint64_t length = python_pointer(python, address + at->object_size);

	if (length > BYTES_MAX_SIZE)
		return (struct python_copy){ 0 };
	return copy_range(python, address + at->object_size, at->bytes_data - at->object_size, 1,
			  length);
}

char *python_copy_text(const struct python_copy *copy)
{
	GString *text;

	if (!copy->bytes)
		return NULL;
	text = g_string_sized_new(copy->size - copy->start);
	for (uint32_t i = copy->start; i < copy->size; i += copy->width) {
		gunichar character = 0;

		memcpy(&character, copy->bytes + i, copy->width);
		if (character >= SURROGATE_ESCAPE + 0x80 && character <= SURROGATE_ESCAPE + 0xff)
			g_string_append_c(text, character - SURROGATE_ESCAPE);
		else
			g_string_append_unichar(text,
						g_unichar_validate(character) ? character : 0xfffd);
	}
	return g_string_free(text, FALSE);
}

char *python_read_text(const struct python *python, uint64_t address)
{
	struct python_copy copy = python_copy_str(python, address);
	char *text = python_copy_text(&copy);

	g_free(copy.bytes);
	return text;
}
