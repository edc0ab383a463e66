/*
 * Two eventfds that end another thread's wait for events.
 *
 * They live in the program's descriptor table, where it may close them, so they are made anew when
 * next needed.
 */
#pragma once

#include "loop.h"

enum bell {
	BELL_WAKE, /* in the epoll instance, edge-triggered: for whoever dispatches */
	BELL_RECALL, /* outside it, so that the owner cannot swallow it: for the polling spare */
};

static inline bool bell_installed(const struct loop *loop)
{
	return loop->bells[BELL_WAKE] >= 0;
}

/* Makes them if they are missing, and says whether they are there. */
bool bell_install(struct loop *loop);
void bell_remove(struct loop *loop);
void bell_ring(struct loop *loop, enum bell bell);
void bell_silence_recall(struct loop *loop);

/* The program is about to close these numbers. */
void bell_yield_range(struct loop *loop, unsigned int first, unsigned int last);
/* No bell is made in between, or it could get a number that is being closed. No lock needed. */
void bell_suspend(void);
void bell_resume(void);
