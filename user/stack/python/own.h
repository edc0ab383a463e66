/* Tells the application's frames from those of the interpreter and of libraries. */
#pragma once

#include "stack/python/moment.h"

/* The part of `file` below the standard library's directory, or NULL if it is not there. */
const char *python_library_path(const char *file);

/* Sets `own` throughout a merged stack. Native frames come with the unwinder's opinion. */
void python_mark_own(const struct space *space, const struct python_moment *moment,
		     struct stack *stack);
