/*
 * The baton makes a base's workers look like one thread to libevent, much of which has no locks.
 *
 * A worker holds it while it is inside libevent, and lets go in the wait and in the application's
 * callbacks. Other threads of the program never take it: what they may do was already safe beside
 * the loop. It is taken before libevent's own locks, and those before the loop's.
 */
#pragma once

#include <stdbool.h>

struct base;
struct event_base;
struct worker;

/* This thread's part in a base, while it dispatches for one or runs one of its callbacks. */
struct turn {
	struct base *base;
	struct worker *worker;
	bool holding;
	bool in_pass; /* inside libevent's own loop, whose callbacks are captured and not run */
};

extern __thread struct turn turn;

void baton_begin_turn(struct base *base, struct worker *worker);
void baton_end_turn(void);
/* The base whose baton this thread holds, if `real` is that one. Otherwise NULL. */
struct base *baton_base(const struct event_base *real);

/* Each returns whether it did anything, which its counterpart is then given. */
bool baton_take(void);
void baton_put_back(const bool *taken);
bool baton_yield(void);
void baton_retake(bool yielded);

/* Holds it to the end of the block. */
#define BATON_SCOPE() \
	const bool baton __attribute__((cleanup(baton_put_back), unused)) = baton_take()
