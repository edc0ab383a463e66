/* Keeps the threads that must be on time ahead of a busy machine. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* The lowest real-time priorities, so a server's own real-time threads still come first. */
enum priority {
	PRIORITY_ANALYST,
	PRIORITY_SAMPLER,
	PRIORITY_WATCHDOG
};

/* For the calling thread. Returns false if a better nice value, or nothing, is all that it got. */
bool priority_raise(enum priority priority);

/* A mutex that lends its holder the priority of whoever waits for it. */
void lock_init(pthread_mutex_t *lock);
