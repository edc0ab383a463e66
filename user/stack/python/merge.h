/* Puts Python frames among the native ones, in call order. */
#pragma once

#include "stack/python/moment.h"

/* Adds both kinds of frame to `stack`, and clears `complete` if any are missing. */
void python_merge(const struct python *python, const struct python_moment *moment,
		  struct stack *stack);
