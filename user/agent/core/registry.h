/* The process's loops, and what is known of each descriptor number. Nothing here wants a lock. */
#pragma once

#include "loop.h"

#define REGISTRY_LOOPS 254
#define REGISTRY_FDS (1 << 20) /* the kernel's default ceiling */

enum fd_trait {
	FD_LISTENER = 1,
	FD_CONNECTION = 2, /* from accept() */
	FD_IN_USE = 4, /* as an epoll instance, too late to declare: added to or duplicated */
};

struct fd_range {
	unsigned int first, last;
};

/* A loop that is not in use, locked, or NULL. */
struct loop *registry_lock_free_loop(void);
/* Locks each loop in turn, even closed. Does nothing where that is unsafe, as in a vfork child. */
void registry_visit(void (*visit)(struct loop *loop, void *arg), void *arg);
/* Installs the core's fork handlers, once. Those that are installed later prepare before them. */
void registry_watch_forks(void);
/* This thread owns a loop, and will give it up when it ends. */
void registry_note_owner(void);
/* Refuses every loop, now and to come. */
void registry_refuse_all(enum loopwatch_reason reason);
enum loopwatch_reason registry_refusal(void);

struct loop *registry_instance(int epfd);
void registry_set_instance(int epfd, struct loop *loop);
/* A number that the loop's instance has outside this range, or -1. */
int registry_find_instance(const struct loop *loop, struct fd_range except);
void registry_note_user(int fd, const struct loop *loop);
void registry_add_trait(int fd, enum fd_trait trait);
bool registry_has_trait(int fd, enum fd_trait trait);
bool registry_knows(int fd);
/* These numbers are about to be closed. Visits the loops that use them, with a struct fd_range. */
void registry_forget(unsigned int first, unsigned int last,
		     void (*visit)(struct loop *loop, void *range));
