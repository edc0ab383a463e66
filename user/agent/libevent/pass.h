/*
 * libevent refuses a second event_base_loop() while a callback runs inside the first, so no
 * callback ever does. The real loop runs in passes. Each is broken off at its first callback, which
 * is captured as a task to be run outside. The rest stay in libevent's own queues, where
 * priorities, deletion and finalizers work as ever. Only tasks of busy trees wait in the agent's.
 *
 * A batch is the callbacks that one poll made active, and only its first pass asks the kernel.
 * Everything here wants the baton.
 */
#pragma once

#include "../core/loop.h"
#include "trampoline.h"

struct base;

/* Returns what event_base_loop() does. Wants the loop's lock, and lets go of it meanwhile. */
int pass_run(struct base *base, int flags);
bool pass_batch_goes_on(const struct base *base);
/* After a callback, which may have activated or deleted others. Without the loop's lock. */
void pass_count_active(struct base *base);

/* A pass has come to its wait, or a loop that the adapter does not drive has. */
int pass_wait(struct loop *loop, const struct wait *wait);
/* A pass has come to this callback. False if it is to be made at once after all. */
bool pass_capture(struct callee callee, const long arguments[6]);
