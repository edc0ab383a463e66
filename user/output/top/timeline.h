/* Each loop's past, in a fixed number of slots of time that all loops share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HISTORY_SLOTS 128

struct history {
	float busy[HISTORY_SLOTS]; /* the share of each slot */
	bool stalled[HISTORY_SLOTS];
};

struct timeline {
	uint64_t start_ns;
	uint64_t slot_ns;
	uint64_t end_ns; /* the latest time seen */
};

/* How every history has to change for a timeline to take a later time. */
struct timeline_move {
	uint64_t dropped; /* slots, from the front */
	unsigned int halvings;
};

/*
 * Takes in `time_ns`. With `forget` the oldest slots make room, and otherwise the slots get
 * longer. Pass the result to history_move().
 */
struct timeline_move timeline_extend(struct timeline *timeline, uint64_t time_ns, bool forget);
unsigned int timeline_slots_used(const struct timeline *timeline);

void history_move(struct history *history, struct timeline_move move);
void history_add_busy(struct history *history, const struct timeline *timeline, uint64_t from_ns,
		      uint64_t to_ns, uint64_t busy_ns);
void history_add_stall(struct history *history, const struct timeline *timeline, uint64_t from_ns,
		       uint64_t to_ns);
