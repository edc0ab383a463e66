#include "baton.h"

#include "../core/registry.h"
#include "base.h"

__thread struct turn turn;
static __thread bool taken_for_fork;

/* `holding` covers the locking too, so that a signal handler never waits for its own thread. */
bool baton_take(void)
{
	if (!turn.base || turn.holding)
		return false;
	turn.holding = true;
	pthread_mutex_lock(&turn.base->baton);
	atomic_store_explicit(&turn.worker->in_library, true, memory_order_relaxed);
	return true;
}

bool baton_yield(void)
{
	if (!turn.holding)
		return false;
	atomic_store_explicit(&turn.worker->in_library, false, memory_order_relaxed);
	pthread_mutex_unlock(&turn.base->baton);
	turn.holding = false;
	return true;
}

void baton_put_back(const bool *taken)
{
	if (*taken)
		baton_yield();
}

void baton_retake(bool yielded)
{
	if (yielded)
		baton_take();
}

/* A child must not find the base half-changed by a thread that it does not have. */
static void before_fork(void)
{
	taken_for_fork = baton_take();
}

static void after_fork(void)
{
	baton_put_back(&taken_for_fork);
}

/* So that a fork takes the program's locks, then the baton, then the loops' locks. */
static __attribute__((constructor)) void watch_forks(void)
{
	registry_watch_forks();
	pthread_atfork(before_fork, after_fork, after_fork);
}

void baton_begin_turn(struct base *base, struct worker *worker)
{
	turn.worker = worker;
	turn.base = base;
	baton_take();
}

void baton_end_turn(void)
{
	baton_yield();
	turn.base = NULL;
}

struct base *baton_base(const struct event_base *real)
{
	return turn.holding && turn.base->real == real ? turn.base : NULL;
}
