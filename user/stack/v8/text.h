/* V8's strings, in every representation. */
#pragma once

#include "stack/v8/heap.h"

/* The length in UTF-16 units, or -1 if the object is not a string. */
int32_t v8_string_length(struct v8_heap *heap, uint64_t string);
bool v8_string_read(struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		    gunichar2 *units);
/* The first `limit` units in UTF-8, or NULL. Free it with g_free(). */
char *v8_string_text(struct v8_heap *heap, uint64_t string, uint32_t limit);
