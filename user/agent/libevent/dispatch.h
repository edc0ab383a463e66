/*
 * The libevent adapter's loop.
 *
 * libevent refuses a second event_base_loop() while a callback runs inside the first, so no
 * callback ever does. The real loop runs in passes. Each is broken off at its first callback, which
 * is captured as a task and run outside. The rest stay in libevent's own queues, where priorities,
 * deletion and finalizers work as ever. Only tasks of busy trees wait in the agent's queue.
 */
#pragma once

#include "../core/loop.h"
#include "trampoline.h"

extern const struct adapter dispatch_adapter;

/* A pass has come to this callback. False if it is to be made at once after all. */
bool dispatch_capture(struct callee callee, const long arguments[6]);
