/* Recognises the C functions that run regular expressions, in a binary with no names for them. */
#pragma once

#include "stack/python/moment.h"

#define PYTHON_MATCHERS_MAX 32

/* Addresses in the target, found on first use. Starts as zeros. */
struct python_matchers {
	bool searched;
	unsigned int count;
	uint64_t functions[PYTHON_MATCHERS_MAX]; /* behind the methods of patterns and scanners */
	uint64_t scanner_methods;
	uint64_t call_iterator; /* the function that steps what iter(callable, sentinel) returns */
};

/* Whether the machine frame at `index` is matching a pattern. */
bool python_is_matching(const struct python *python, struct python_matchers *matchers,
			const struct python_moment *moment, unsigned int index);
