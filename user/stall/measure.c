#include "stall/measure.h"

#include <sys/syscall.h>

#include "stall/calls.h"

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

void measure_split(const struct measure *measure, uint64_t state_ns[PROBE_IDLE])
{
	uint64_t left_ns = measure->duration_ns;

	for (int state = 0; state < PROBE_OFF_STATES; state++) {
		int64_t spent_ns = (int64_t)measure->spent.ns[state];

		state_ns[state] = MIN((uint64_t)MAX(spent_ns, 0), left_ns);
		left_ns -= state_ns[state];
	}
	state_ns[PROBE_RUNNING] = left_ns;
}

enum cause measure_cause(const struct measure *measure, enum probe_state state)
{
	static const enum cause causes[PROBE_IDLE] = {
		[PROBE_STOPPED] = CAUSE_STOPPED,
		[PROBE_RUNQUEUE] = CAUSE_RUNQUEUE,
		[PROBE_THROTTLED] = CAUSE_THROTTLED,
		[PROBE_RUNNING] = CAUSE_CPU,
	};
	const struct probe_witnesses *seen = &measure->witnesses;
	const struct call *call = call_find(seen->block_syscall);

	if (state == PROBE_BLOCKED && call && seen->block_ns > measure->spent.ns[PROBE_BLOCKED] / 2)
		return call->cause;
	return causes[state];
}

enum cause measure_starvation(const struct measure *measure)
{
	uint64_t state_ns[PROBE_IDLE];
	int worst = PROBE_STOPPED;

	measure_split(measure, state_ns);
	if (state_ns[PROBE_RUNNING] + state_ns[PROBE_BLOCKED] >= measure->duration_ns / 2)
		return CAUSE_UNKNOWN;
	for (int state = PROBE_RUNQUEUE; state <= PROBE_THROTTLED; state++)
		if (state_ns[state] > state_ns[worst])
			worst = state;
	return measure_cause(measure, worst);
}

/* A waker counts only if it was doing what ends such a block; else an interrupt did the waking. */
const struct probe_peer *measure_witness(const struct measure *measure, enum cause cause)
{
	const struct probe_witnesses *seen = &measure->witnesses;
	const struct call *blocked = call_find(seen->block_syscall);
	const struct call *waking = call_find(seen->waker.syscall);
	bool exited = seen->waker.syscall == SYS_exit;

	if (cause == CAUSE_RUNQUEUE)
		return &seen->hog;
	if (!blocked || (blocked->cause && blocked->cause != cause))
		return NULL;
	if (cause == CAUSE_CHILD)
		return exited ? &seen->waker : NULL;
	if (cause == CAUSE_LOCK)
		return exited || (waking && waking->cause == CAUSE_LOCK) ? &seen->waker : NULL;
	if (cause == CAUSE_PIPE)
		return waking && waking->operand == OPERAND_FD ? &seen->waker : NULL;
	return NULL;
}
