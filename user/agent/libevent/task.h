/*
 * A task is an event or a deferred callback as a member of a tree, found by its address.
 *
 * libevent is not told when the memory of an event is freed, so a task may outlive its event. It
 * is dropped when that address is next assigned. Everything here wants the loop's lock.
 */
#pragma once

#include <event2/event.h>

#include "../core/tree.h"
#include "trampoline.h"

struct base;

/* A callback that libevent would have made. */
struct call {
	struct callee callee;
	long arguments[6];
};

/* For ROLE_EVENT. */
#define CALL_FD(call) ((call)->arguments[0])
#define CALL_RESULT(call) ((call)->arguments[1])

struct task {
	struct member member; /* first, so that one is cast to the other */
	const void *key;
	struct task *next; /* in its bucket */
	bool lookup; /* the key is a pending evdns request's, and is never called */
	bool deferred; /* the key is a deferred callback, and no event */
	bool once; /* the key is freed by its call */
	bool coupled; /* the key is of a filtered or paired bufferevent, and keeps its tree */
	/* While it is queued. */
	struct call call;
	unsigned int calls;
	short watched; /* the EV_READ and EV_WRITE to look at again before a late timeout */
};

struct task_table {
	struct task **buckets;
	size_t bucket_count;
	size_t count;
};

/* While this is set, what this thread registers is evdns's own. */
extern __thread bool task_in_resolver;

struct task *task_find(struct base *base, const void *key);
/* Makes it, without a tree, if there is none. On failure shedding stops and NULL is returned. */
struct task *task_get(struct base *base, const void *key);
void task_forget(struct base *base, const void *key);
void task_forget_all(struct base *base);

/* The calling handler, if any, changes this task, which joins its tree if it has none. */
void task_register(struct base *base, struct task *task);
/* The same for an event, which is also of its descriptor's tree. */
struct task *task_register_event(struct base *base, const struct event *event);
void task_touch(struct base *base, struct task *task);

/* Runs those that are still queued when a base is freed. Takes the lock itself. */
void task_run_finalizers(struct base *base);
