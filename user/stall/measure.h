/* What the kernel's clock and witnesses say of a stall, without any sample. */
#pragma once

#include <loopwatch_probe.h>

#include "stall/record.h"

/* What the kernel measured of a stall, up to some moment. */
struct measure {
	uint64_t duration_ns;
	struct probe_spent spent;
	struct probe_witnesses witnesses; /* those of this stall only; the others are zero */
};

/* Clears the witnesses of other times than from `start_ns` on. */
struct probe_witnesses witnesses_since(struct probe_witnesses witnesses, uint64_t start_ns);

/* The time in each state, indexed by it. Readings can overlap by a moment, and are cut to fit. */
void measure_split(const struct measure *measure, uint64_t state_ns[PROBE_IDLE]);
/* The cause of the time in one state. For a block, its system call may settle that. */
enum cause measure_cause(const struct measure *measure, enum probe_state state);
/* CAUSE_RUNQUEUE, CAUSE_THROTTLED or CAUSE_STOPPED if those make up most of the time. */
enum cause measure_starvation(const struct measure *measure);
/* The blocker for that cause, or NULL. */
const struct probe_peer *measure_witness(const struct measure *measure, enum cause cause);
