/* Quantiles for views, which know of the longest iteration only if it was a reported stall. */
#pragma once

#include "stall/record.h"

/* The histogram places it only within a bucket, where it must not pass the longest stall. */
static inline uint64_t quantile_ns(const struct activity_counts *counts, double share,
				   uint64_t longest_stall_ns)
{
	uint64_t ns = activity_counts_quantile_ns(counts, share);

	if (longest_stall_ns && histogram_bucket(ns) == histogram_bucket(longest_stall_ns))
		return MIN(ns, longest_stall_ns);
	return ns;
}
