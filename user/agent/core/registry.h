/* The process's loops, and what is known of each descriptor number. Nothing here wants a lock. */
#pragma once

#include "loop.h"

#define REGISTRY_LOOPS 254
#define REGISTRY_FDS (1 << 20) /* the kernel's default ceiling */

enum fd_trait {
	FD_ROOT = 1, /* a listener or an accepted connection */
	FD_FILLED = 2, /* an epoll instance to which something has been added */
};

struct fd_range {
	unsigned int first, last;
};

/* A loop that is not in use, locked, or NULL. */
struct loop *registry_lock_free_loop(void);
/* Locks each open loop in turn. Does nothing where that is unsafe, as in a vfork child. */
void registry_visit(void (*visit)(struct loop *loop, void *arg), void *arg);
/* This thread owns a loop, and will give it up when it ends. */
void registry_note_owner(void);
/* Refuses every loop, now and to come. */
void registry_refuse_all(enum loopwatch_reason reason);
enum loopwatch_reason registry_refusal(void);

struct loop *registry_instance(int epfd);
void registry_set_instance(int epfd, struct loop *loop);
void registry_note_user(int fd, const struct loop *loop);
void registry_add_trait(int fd, enum fd_trait trait);
bool registry_has_trait(int fd, enum fd_trait trait);
bool registry_knows(int fd);
/* These numbers are about to be closed. Visits the loops that use them, with a struct fd_range. */
void registry_forget(unsigned int first, unsigned int last,
		     void (*visit)(struct loop *loop, void *range));
