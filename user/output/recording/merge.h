/* Joins recorded watches, whole or not, into one filtered stream that ends as a watch does. */
#pragma once

#include "output/json/decode.h"
#include "output/recording/filter.h"

struct merge;

struct merge *merge_new(const struct filter *filter, struct sink *sink);
void merge_free(struct merge *merge);

void merge_add(struct merge *merge, const struct decoded *decoded);

/* Writes the summary. Returns how many of the watches lacked one of their own. */
unsigned int merge_finish(struct merge *merge);
