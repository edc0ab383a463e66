/* The daemon's config file: options as `name = value`, and a [section] for each further rule. */
#pragma once

#include "config/options.h"

/*
 * Reads finished settings from `path`. `overrides` (of struct option_value) are applied after the
 * part before the first section. On failure the line and the reason have been printed.
 */
int config_read(const char *path, const GArray *overrides, struct settings **out);

/* The rules, in the order in which they are tried, as sections of a file. Free with g_free(). */
char *config_describe(const struct settings *settings);
