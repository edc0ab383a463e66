/* Tells what the interpreter was doing, where its frames alone would not say. */
#pragma once

#include "stack/python/regex.h"

/* For a capture that has a sample, after python_merge(). */
enum activity python_activity(const struct python *python, struct python_matchers *matchers,
			      const struct python_moment *moment);
