/* The pool of spare threads. */
#pragma once

#include "loop.h"

/* NULL on the program's own threads. */
extern __thread struct worker *spare_self;

/* What a spare needs to run whatever this thread can. */
size_t spare_stack_size(void);
/* Whether the kernel has its thread, which outlasts `present` by a moment. */
bool spare_exists(struct worker *spare);
/* Starts one with this thread's privileges. On failure the block says why. */
bool spare_start(struct loop *loop);
/* No present spare starts another handler. */
void spare_retire_all(struct loop *loop);
/* Until those that are in no handler have ended. Lets go of the lock meanwhile. */
void spare_await_retired(struct loop *loop);

/*
 * Bracket a handler, without the lock: on a spare they tell the probes, and apply `mask`, a copy of
 * the owner's signal mask.
 */
void spare_enter_handler(const sigset_t *mask, int epfd);
void spare_leave_handler(int epfd);
