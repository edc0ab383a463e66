#include "output/json/parse.h"

#include <glib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#define MAX_DEPTH 64
#define MAX_VALUES (1 << 19)

struct parser {
	yajl_handle yajl; /* takes one value after another, until one is not valid */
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

static void link_member(struct parser *parser, struct value *member)
{
	struct value *object = &parser->values[parser->open[parser->depth - 1]];
	unsigned int *chain = &object->chains[value_chain(parser->key, parser->key_length)];

	member->key = parser->key;
	member->key_length = parser->key_length;
	member->chained = *chain;
	*chain = member - object;
	parser->key_length = 0;
}

static int add(struct parser *parser, enum value_kind kind, const char *text)
{
	struct value *value;

	/* Too many, or a second one at the top. */
	if (parser->count == MAX_VALUES || (parser->count && !parser->depth))
		return FALSE;
	if (parser->count == parser->capacity) {
		parser->capacity = MAX(64, 2 * parser->capacity);
		parser->values = g_renew(struct value, parser->values, parser->capacity);
	}
	value = &parser->values[parser->count++];
	*value = (struct value){ .kind = kind, .span = 1, .chains = {} };
	value->text = text;
	if (parser->key_length)
		link_member(parser, value);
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
	if (parser->depth == MAX_DEPTH || !add(parser, kind, NULL))
		return FALSE;
	parser->open[parser->depth++] = parser->count - 1;
	return TRUE;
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
	g_clear_pointer(&parser->yajl, yajl_free);
	g_free(parser->values);
	g_free(parser->strings);
	g_free(parser);
}

static gboolean feed(struct parser *parser, const char *text, size_t length)
{
	if (!parser->yajl) {
		parser->yajl = yajl_alloc(&callbacks, NULL, parser);
		yajl_config(parser->yajl, yajl_allow_multiple_values, 1);
		/* Strings in records may hold any byte. */
		yajl_config(parser->yajl, yajl_dont_validate_strings, 1);
	}
	return yajl_parse(parser->yajl, (const unsigned char *)text, length) == yajl_status_ok;
}

const struct value *parser_parse(struct parser *parser, const char *text, size_t length)
{
	/* No token grows when it is decoded, and all but the last two have a byte after them. */
	if (parser->strings_size < length + 2) {
		parser->strings_size = length + 2;
		parser->strings = g_realloc(parser->strings, parser->strings_size);
	}
	parser->count = parser->depth = parser->strings_used = parser->key_length = 0;

	/* No token can go on past a newline. */
	if (feed(parser, text, length) && feed(parser, "\n", 1) && !parser->depth && parser->count)
		return parser->values;
	g_clear_pointer(&parser->yajl, yajl_free);
	return NULL;
}
