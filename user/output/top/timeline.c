#include "output/top/timeline.h"

#include <glib.h>

#include "base/clock.h"

static uint64_t slot_of(const struct timeline *timeline, uint64_t time_ns)
{
	if (time_ns < timeline->start_ns)
		return 0;
	return (time_ns - timeline->start_ns) / timeline->slot_ns;
}

struct timeline_move timeline_extend(struct timeline *timeline, uint64_t time_ns, bool forget)
{
	struct timeline_move move = {};

	if (!timeline->slot_ns) {
		timeline->start_ns = time_ns;
		timeline->slot_ns = NS_PER_S;
	}
	timeline->end_ns = MAX(timeline->end_ns, time_ns);
	if (forget && slot_of(timeline, time_ns) >= HISTORY_SLOTS) {
		move.dropped = slot_of(timeline, time_ns) - (HISTORY_SLOTS - 1);
		timeline->start_ns += move.dropped * timeline->slot_ns;
	}
	for (; slot_of(timeline, time_ns) >= HISTORY_SLOTS; move.halvings++)
		timeline->slot_ns *= 2;
	return move;
}

unsigned int timeline_slots_used(const struct timeline *timeline)
{
	return timeline->slot_ns ? slot_of(timeline, timeline->end_ns) + 1 : 0;
}

void history_move(struct history *history, struct timeline_move move)
{
	uint64_t merged = UINT64_C(1) << move.halvings;
	struct history moved = {};

	for (uint64_t from = move.dropped; from < HISTORY_SLOTS; from++) {
		uint64_t to = (from - move.dropped) / merged;

		moved.busy[to] += history->busy[from] / merged;
		moved.stalled[to] |= history->stalled[from];
	}
	*history = moved;
}

void history_add_busy(struct history *history, const struct timeline *timeline, uint64_t from_ns,
		      uint64_t to_ns, uint64_t busy_ns)
{
	uint64_t last = MIN(slot_of(timeline, to_ns), HISTORY_SLOTS - 1);

	for (uint64_t slot = slot_of(timeline, from_ns); slot <= last; slot++) {
		uint64_t slot_start_ns = timeline->start_ns + slot * timeline->slot_ns;
		uint64_t start_ns = MAX(from_ns, slot_start_ns);
		uint64_t end_ns = MIN(to_ns, slot_start_ns + timeline->slot_ns);

		if (end_ns > start_ns)
			history->busy[slot] += (double)busy_ns / (to_ns - from_ns) *
					       (end_ns - start_ns) / timeline->slot_ns;
	}
}

void history_add_stall(struct history *history, const struct timeline *timeline, uint64_t from_ns,
		       uint64_t to_ns)
{
	uint64_t last = MIN(slot_of(timeline, to_ns), HISTORY_SLOTS - 1);

	for (uint64_t slot = slot_of(timeline, from_ns); slot <= last; slot++)
		history->stalled[slot] = true;
}
