/* Tells what the interpreter was doing, where its frames alone would not say. */
#pragma once

#include "stack/python/regex.h"

/* `file` is that of the innermost Python frame, and may be NULL. */
enum activity python_activity(const struct python *python, struct python_matchers *matchers,
			      const struct python_moment *moment, const char *file);
