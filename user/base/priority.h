/* Keeps the threads that must be on time ahead of a busy machine. */
#pragma once

#include <stdbool.h>

/* The lowest real-time priorities, so a server's own real-time threads still come first. */
enum priority {
	PRIORITY_SAMPLER = 1,
	PRIORITY_WATCHDOG = 2
};

/* For the calling thread. Returns false if it had to make do with a better nice value, or nothing.
 */
bool priority_raise(enum priority priority);
