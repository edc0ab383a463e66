#include "output/json/parse.h"

#include <glib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#define MAX_DEPTH 64
#define MAX_VALUES (1 << 19)

struct parser {
	struct value *values;
	unsigned int count, capacity;
	unsigned int open[MAX_DEPTH]; /* indexes of the containers being filled */
	unsigned int depth;
	const char *key; /* for the next value */
	unsigned int key_length;
	char *strings; /* sized before parsing, so that it never moves */
	size_t strings_used, strings_size;
};

static char *keep(struct parser *parser, const void *text, size_t length)
{
	char *copy = memcpy(parser->strings + parser->strings_used, text, length);

	copy[length] = '\0';
	parser->strings_used += length + 1;
	return copy;
}

static int add(struct parser *parser, enum value_kind kind, const char *text)
{
	if (parser->count == MAX_VALUES)
		return FALSE;
	if (parser->count == parser->capacity) {
		parser->capacity = MAX(64, 2 * parser->capacity);
		parser->values = g_renew(struct value, parser->values, parser->capacity);
	}
	parser->values[parser->count++] =
		(struct value){ kind, 1, parser->key_length, parser->key, text };
	parser->key_length = 0;
	return TRUE;
}

static int on_null(void *parser)
{
	return add(parser, VALUE_NULL, NULL);
}

static int on_boolean(void *parser, int value)
{
	return add(parser, value ? VALUE_TRUE : VALUE_FALSE, NULL);
}

static int on_number(void *parser, const char *text, size_t length)
{
	return add(parser, VALUE_NUMBER, keep(parser, text, length));
}

static int on_string(void *parser, const unsigned char *text, size_t length)
{
	return add(parser, VALUE_STRING, keep(parser, text, length));
}

static int on_key(void *data, const unsigned char *text, size_t length)
{
	struct parser *parser = data;
	char *key = parser->strings + parser->strings_used;

	for (size_t i = 0; i < length; i++)
		key[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
	key[length] = '\0';
	parser->strings_used += length + 1;
	parser->key = key;
	parser->key_length = length;
	return TRUE;
}

static int open_container(struct parser *parser, enum value_kind kind)
{
	if (parser->depth == MAX_DEPTH)
		return FALSE;
	parser->open[parser->depth++] = parser->count;
	return add(parser, kind, NULL);
}

static int on_object(void *parser)
{
	return open_container(parser, VALUE_OBJECT);
}

static int on_array(void *parser)
{
	return open_container(parser, VALUE_ARRAY);
}

static int on_end(void *data)
{
	struct parser *parser = data;
	unsigned int index = parser->open[--parser->depth];

	parser->values[index].span = parser->count - index;
	return TRUE;
}

static const yajl_callbacks callbacks = {
	.yajl_null = on_null,
	.yajl_boolean = on_boolean,
	.yajl_number = on_number,
	.yajl_string = on_string,
	.yajl_start_map = on_object,
	.yajl_map_key = on_key,
	.yajl_end_map = on_end,
	.yajl_start_array = on_array,
	.yajl_end_array = on_end,
};

struct parser *parser_new(void)
{
	return g_new0(struct parser, 1);
}

void parser_free(struct parser *parser)
{
	g_free(parser->values);
	g_free(parser->strings);
	g_free(parser);
}

const struct value *parser_parse(struct parser *parser, const char *text, size_t length)
{
	yajl_handle yajl = yajl_alloc(&callbacks, NULL, parser);
	gboolean valid;

	/* No token grows when it is decoded, and each but the last has a byte after it. */
	if (parser->strings_size <= length) {
		parser->strings_size = length + 1;
		parser->strings = g_realloc(parser->strings, parser->strings_size);
	}
	parser->count = parser->depth = parser->strings_used = parser->key_length = 0;

	/* Strings in records may hold any byte. */
	yajl_config(yajl, yajl_dont_validate_strings, 1);
	valid = yajl_parse(yajl, (const unsigned char *)text, length) == yajl_status_ok &&
		yajl_complete_parse(yajl) == yajl_status_ok;
	yajl_free(yajl);
	return valid ? parser->values : NULL;
}
