/*
 * Tells from stacks whether a wait is a loop's own, and whether a thread is still in its loop.
 *
 * A driver is a library's function that runs a loop until it is told to stop, such as uv_run.
 * Every stack here may be NULL, for one that could not be taken.
 */
#pragma once

#include <loopwatch_probe.h>

#include "stall/frame.h"

struct wait_facts {
	struct probe_wait wait;
	const struct stack *stack;
	bool listens;
	bool serves;
	bool has_waker; /* it watches half of a socket pair */
	bool watches_loop; /* it waits, among others, for the present loop's instance */
};

/* The role of a thread's wait `other`, given the wait that its loop keeps coming back to. */
enum probe_role wait_judge(const struct wait_facts *own, const struct wait_facts *other);

/* Whether a thread's first wait is only a callback's, under a loop that has not been seen. */
bool wait_is_under_a_loop(const struct wait_facts *first);
/* Whether it belongs to a runtime whose threads take turns to wait. */
bool wait_is_shared(const struct stack *wait, const char *comm);

/* Whether it is a poll or select that serves nobody else, and so may be mere blocking I/O. */
bool wait_is_modest(const struct wait_facts *own);

enum whereabouts {
	LOOP_UNKNOWN,
	LOOP_INSIDE,
	LOOP_PERHAPS_LEFT,
	LOOP_LEFT
};

/* Where a thread with this stack is, given its loop's wait. */
enum whereabouts stack_whereabouts(const struct stack *stack, const struct wait_facts *own);
bool stack_has_driver(const struct stack *stack);
/*
 * The innermost frame of the application's own code, or NULL. An interpreted library's frame is a
 * better answer than none, and than the code that merely started the loop.
 */
const struct frame *stack_culprit(const struct stack *stack);
/* Whether it is the stack of a runtime's worker that has nothing to do. */
bool stack_is_parked(const struct stack *stack);
