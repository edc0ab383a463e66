/*
 * Whether a long absence from the wait is a stall. A program that has left its loop has paused it,
 * and a worker that waits for work holds nothing up.
 */
#pragma once

#include "stall/cause.h"
#include "stall/waits.h"

struct doubt {
	bool vouched; /* a sample has shown the thread where a stall can be */
	bool doubted; /* one has shown that it may have left its loop */
	unsigned int outside; /* samples in a row that show it to have left */
	unsigned int proof; /* samples that agree with a spin */
};

/* What one sample of an iteration says. `held` is whether a lock that it waits for has a holder. */
enum whereabouts doubt_iteration(const struct wait_facts *own, const struct scene *scene,
				 const struct stack *stack, bool held);
/* The same for a spin on a socket that keeps no count: many samples must show no read or write. */
enum whereabouts doubt_spin(struct doubt *doubt, const struct scene *scene,
			    const struct stack *stack);

/* Takes one sample's word, and returns whether the stall is certain up to that sample. */
bool doubt_weigh(struct doubt *doubt, enum whereabouts where);
/* Whether the thread has left its loop for sure. */
bool doubt_is_settled(const struct doubt *doubt);
/* Whether too much is in doubt at the end. Coming back to the wait clears up a mere perhaps. */
bool doubt_remains(const struct doubt *doubt, bool came_back);
