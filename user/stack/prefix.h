/* Matches a name against a list of beginnings. */
#pragma once

#include <glib.h>

/* What follows the first of `prefixes` (then NULL) that `text` begins with, or NULL. Takes NULL. */
static inline const char *prefix_skip(const char *text, const char *const *prefixes)
{
	for (; text && *prefixes; prefixes++)
		if (g_str_has_prefix(text, *prefixes))
			return text + strlen(*prefixes);
	return NULL;
}
