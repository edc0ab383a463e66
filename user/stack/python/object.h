/* Copies of CPython's str and bytes objects. */
#pragma once

#include "stack/python/layout.h"

/* An object from its length to its last byte. All zero for one that is unreadable or too long. */
struct python_copy {
	uint64_t address;
	uint8_t *bytes;
	uint32_t size;
	uint32_t start; /* of the contents, in `bytes` */
	uint32_t width; /* bytes to a character */
};

struct python_copy python_copy_str(const struct python *python, uint64_t address);
struct python_copy python_copy_bytes(const struct python *python, uint64_t address);

/* A copied str in UTF-8, or NULL. Free it with g_free(). */
char *python_copy_text(const struct python_copy *copy);
/* The same for a str that has not been copied. */
char *python_read_text(const struct python *python, uint64_t address);
