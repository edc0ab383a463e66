#include "stall/tally.h"

struct tally tally_init(GHashFunc hash, GEqualFunc equal)
{
	return (struct tally){ .weights = g_hash_table_new(hash, equal) };
}

void tally_clear(struct tally *tally)
{
	g_clear_pointer(&tally->weights, g_hash_table_unref);
}

void tally_vote(struct tally *tally, const void *candidate, uint64_t weight)
{
	void *first, *before = NULL;
	uint64_t sum;

	tally->total += weight;
	if (!candidate) {
		tally->abstained += weight;
		return;
	}
	if (!g_hash_table_lookup_extended(tally->weights, candidate, &first, &before))
		first = (void *)candidate;
	sum = GPOINTER_TO_SIZE(before) + weight;
	g_hash_table_insert(tally->weights, first, GSIZE_TO_POINTER(sum));
	if (sum > tally->lead) {
		tally->leader = first;
		tally->lead = sum;
	}
}
