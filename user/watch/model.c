#include "watch/model.h"

void episode_free(struct episode *episode)
{
	g_free(episode->resource);
	g_free(episode);
}

struct measure episode_measure(const struct episode *episode, const struct slot_reading *reading)
{
	struct measure measure = {
		.duration_ns = reading->now_ns - episode->start_ns,
		.witnesses = witnesses_since(episode->thread->slot->witnesses, episode->start_ns),
	};

	for (int state = 0; state < PROBE_OFF_STATES; state++)
		measure.spent.ns[state] = reading->spent.ns[state] - episode->start_spent.ns[state];
	return measure;
}
