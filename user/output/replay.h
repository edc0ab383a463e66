/* Reading recordings back into a sink. */
#pragma once

#include "output/recording/filter.h"

/*
 * Writes the records of the files, oldest file first, as a watch would have: every stall gets a
 * last record, and there is one summary, at the end, even if the files have several or none.
 * `paths` ends with NULL, and "-" is standard input. `filter` may be NULL. Shows progress if
 * standard error is a terminal. On failure the reason has been printed.
 */
int replay_files(char *const *paths, const struct filter *filter, struct sink *sink);
