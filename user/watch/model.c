#include "watch/model.h"

struct probe_witnesses witnesses_since(struct probe_witnesses witnesses, uint64_t start_ns)
{
	if (witnesses.woken_ns <= start_ns) {
		witnesses.block_ns = 0;
		witnesses.block_syscall = -1;
		witnesses.waker = (struct probe_peer){};
	}
	if (witnesses.forked_ns <= start_ns)
		witnesses.child = (struct probe_peer){};
	if (witnesses.displaced_ns <= start_ns)
		witnesses.hog = (struct probe_peer){};
	return witnesses;
}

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
