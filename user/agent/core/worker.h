/* The hand-over protocol: who may start a handler, and how the loop changes hands. */
#pragma once

#include "tree.h"

/* The loop in whose handler this thread last was. Needs no lock. */
extern __thread struct loop *worker_last_loop;

static inline bool worker_is_retired(const struct worker *worker)
{
	return worker->index && worker->era != worker->loop->era;
}

static inline bool worker_dispatches(const struct worker *worker)
{
	return worker->loop->dispatcher == worker && !worker_is_retired(worker);
}

/* Alarms raised so far no longer apply to this worker. */
void worker_start_iteration(struct worker *worker);
/* Takes the next member whose handler this worker may run, or returns NULL. */
struct member *worker_begin(struct worker *worker);
/* Its handler, if any, has returned. True if a spare had taken the loop from it meanwhile. */
bool worker_end(struct worker *worker);
/* The part of worker_end() that concerns no other thread. */
void worker_release(struct worker *worker);
/* If an alarm names the dispatcher's iteration, gives the loop to `spare` and returns true. */
bool worker_relieve(struct worker *spare);
