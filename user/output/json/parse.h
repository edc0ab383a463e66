/* Parsing one line of JSON into a tree that costs no allocation for each value. */
#pragma once

#include <string.h>

enum value_kind {
	VALUE_NULL,
	VALUE_FALSE,
	VALUE_TRUE,
	VALUE_NUMBER,
	VALUE_STRING,
	VALUE_ARRAY,
	VALUE_OBJECT
};

#define VALUE_CHAINS 8

/*
 * Values lie in one array, each followed by its descendants. An object is also a small hash table,
 * whose links are distances from the object, or 0.
 */
struct value {
	enum value_kind kind;
	unsigned int span; /* itself and its descendants */
	unsigned int key_length; /* 0 outside an object */
	unsigned int chained; /* the member before it with the same hash */
	const char *key; /* in lower case */
	union {
		const char *text; /* of a number or a string */
		unsigned int chains[VALUE_CHAINS]; /* of an object: its last member for each hash */
	};
};

/* Where the next sibling starts, and where the children end. They start at `value + 1`. */
static inline const struct value *value_end(const struct value *value)
{
	return value + value->span;
}

static inline unsigned int value_chain(const char *key, size_t length)
{
	return (length + (unsigned char)key[0]) % VALUE_CHAINS;
}

/* NULL if it has none, or is no object. Inlined, a constant key costs a few instructions. */
static inline __attribute__((always_inline)) const struct value *
value_member(const struct value *object, const char *key)
{
	size_t length = strlen(key);
	unsigned int at =
		object->kind == VALUE_OBJECT ? object->chains[value_chain(key, length)] : 0;

	for (; at; at = object[at].chained)
		if (object[at].key_length == length && !memcmp(object[at].key, key, length))
			return &object[at];
	return NULL;
}

struct parser;

struct parser *parser_new(void);
void parser_free(struct parser *parser);

/* The tree lasts until the next call. NULL unless `text` is one value of a sane size and depth. */
const struct value *parser_parse(struct parser *parser, const char *text, size_t length);
