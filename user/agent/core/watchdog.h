/* LOOPWATCH_WATCHDOG: the sentry raises alarms by itself, as loopwatch would. */
#pragma once

#include "loop.h"

/* Raises one if it is due. Returns when to look again, or 0 to sleep until woken. */
uint64_t watchdog_look(struct loop *loop);
