/* Parsing one line of JSON into a tree that costs no allocation for each value. */
#pragma once

#include <stddef.h>

enum value_kind {
	VALUE_NULL,
	VALUE_FALSE,
	VALUE_TRUE,
	VALUE_NUMBER,
	VALUE_STRING,
	VALUE_ARRAY,
	VALUE_OBJECT
};

/* Values lie in one array, each followed by its descendants. */
struct value {
	enum value_kind kind;
	unsigned int span; /* itself and its descendants */
	unsigned int key_length; /* 0 outside an object */
	const char *key; /* in lower case */
	const char *text; /* of a number or a string */
};

/* Where the next sibling starts, and where the children end. They start at `value + 1`. */
static inline const struct value *value_end(const struct value *value)
{
	return value + value->span;
}

struct parser;

struct parser *parser_new(void);
void parser_free(struct parser *parser);

/* The tree lasts until the next call. NULL unless `text` is one value of a sane size and depth. */
const struct value *parser_parse(struct parser *parser, const char *text, size_t length);
