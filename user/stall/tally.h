/* A weighted vote among things that can be hashed. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct tally {
	GHashTable *weights;
	const void *leader; /* as it was first voted for; NULL before any vote */
	uint64_t lead;
	uint64_t total;
	uint64_t abstained; /* the weight of votes for NULL */
};

/* Candidates are lent for as long as the tally lasts. */
struct tally tally_init(GHashFunc hash, GEqualFunc equal);
void tally_clear(struct tally *tally);
void tally_vote(struct tally *tally, const void *candidate, uint64_t weight);

#define auto_tally __attribute__((cleanup(tally_clear))) struct tally
