/* The escape sequences that text uses, all empty without colour. */
#pragma once

#include <stdbool.h>

struct palette {
	const char *bold, *dim, *red, *yellow, *plain;
};

static inline struct palette palette_for(bool color)
{
	if (!color)
		return (struct palette){ "", "", "", "", "" };
	return (struct palette){ "\033[1m", "\033[2m", "\033[1;31m", "\033[33m", "\033[0m" };
}
