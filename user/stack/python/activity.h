/* Tells what the interpreter was doing, in a binary that may have no names for it. */
#pragma once

#include "stack/python/moment.h"

#define PYTHON_MATCHERS_MAX 16

/* The C functions behind the methods of compiled patterns. Starts as zeros. */
struct python_matchers {
	bool searched;
	unsigned int count;
	uint64_t functions[PYTHON_MATCHERS_MAX];
};

/* `file` is that of the innermost Python frame, and may be NULL. */
enum activity python_activity(const struct python *python, struct python_matchers *matchers,
			      const struct python_moment *moment, const char *file);
