/* Buckets of iteration lengths, shared by the probes and user space. */
#pragma once

#include <linux/types.h>

/*
 * Lengths are counted in whole microseconds. Buckets 0 to 7 are 1 us wide, and after them each
 * doubling is cut in four, up to 2^25 us (34 s). The last bucket also takes everything longer.
 */
#define HISTOGRAM_BUCKETS 96

static inline __u32 histogram_bucket(__u64 length_ns)
{
	__u64 us = length_ns / 1000;
	__u32 shift = 0;

	if (us >> 25)
		return HISTOGRAM_BUCKETS - 1;
	/* Halves the search without a branch, which keeps the verifier's work small. */
	for (__u32 step = 16; step; step /= 2)
		shift += step & ((__s64)(3 - (us >> (shift + step))) >> 63);
	return shift * 4 + (us >> shift);
}

/* The shortest length in a bucket. A bucket ends where the next one starts. */
static inline __u64 histogram_start_ns(__u32 bucket)
{
	return 1000 * (bucket < 8 ? bucket : (__u64)(4 + bucket % 4) << (bucket / 4 - 1));
}
