/*
 * What the owner and the spares do for a base: they run its tasks, and make passes to get more.
 * They hold the baton and the loop's lock throughout, but never call libevent with the latter.
 */
#pragma once

#include "../core/loop.h"

struct base;

extern const struct adapter dispatch_adapter;

/* event_base_loop(). Takes the baton and the lock itself. */
int dispatch_as_owner(struct base *base, int flags);
