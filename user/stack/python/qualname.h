/* Qualified names for 3.9 and 3.10, whose code objects know only their last part. */
#pragma once

#include "stack/python/code.h"

/*
 * Looks for `code` among the functions and classes of the module with these `globals`. Returns its
 * name as later versions spell it, or NULL if it is not found. Free it with g_free().
 */
char *python_qualname(const struct python *python, const struct python_code *code,
		      uint64_t globals);
