/* Weighs the samples of one stall, and draws its cause, stack, culprit and blocker from them. */
#pragma once

#include "stall/cause.h"
#include "stall/measure.h"

struct testimony {
	enum probe_state state;
	uint64_t ns; /* how much of the time in that state the sample stands for */
	struct reason reason;
	struct stack *stack; /* each of these may be NULL */
	const char *resource;
	const struct probe_peer *blocker;
};

struct evidence;

struct evidence *evidence_new(void);
void evidence_free(struct evidence *evidence); /* takes NULL */

void evidence_add(struct evidence *evidence, const struct testimony *testimony);
/* The last sample off the CPU stands for this much more. */
void evidence_extend(struct evidence *evidence, uint64_t ns);
/* What a blocker was doing. A stack from while it held things up outweighs one from the release. */
void evidence_add_blocker_stack(struct evidence *evidence, pid_t tid, struct stack *stack,
				bool at_release);

/*
 * Fills in the duration and everything from `time` to `blocker`, with pointers that last until the
 * next call. With a cause other than CAUSE_UNKNOWN already set, only the rest is drawn.
 */
void evidence_conclude(struct evidence *evidence, const struct measure *measure,
		       struct stall *stall);
