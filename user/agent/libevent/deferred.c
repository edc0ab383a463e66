/*
 * Deferred callbacks and the finalizers of bufferevents. These calls are libevent's own, and are
 * in none of its public headers.
 */
#include <event2/bufferevent.h>
#include <event2/bufferevent_struct.h>
#include <event2/event_struct.h>

#include "../core/real.h"
#include "base.h"
#include "baton.h"
#include "events.h"
#include "library.h"

typedef void deferred_function(struct event_callback *callback, void *arg);

int bufferevent_init_common_(struct bufferevent *bufferevent, struct event_base *real,
			     const struct bufferevent_ops *ops, enum bufferevent_options options);
void event_deferred_cb_init_(struct event_callback *callback, ev_uint8_t priority,
			     deferred_function *function, void *arg);
int event_deferred_cb_schedule_(struct event_base *real, struct event_callback *callback);
void event_deferred_cb_cancel_(struct event_base *real, struct event_callback *callback);
int event_callback_finalize_many_(struct event_base *real, int count,
				  struct event_callback **callbacks, deferred_function *finalizer);

static __thread const struct bufferevent *bufferevent_being_built;

static struct base *find(struct event_base *real)
{
	return library_adapted() ? base_find(real ? real : library_current_base()) : NULL;
}

int bufferevent_init_common_(struct bufferevent *bufferevent, struct event_base *real,
			     const struct bufferevent_ops *ops, enum bufferevent_options options)
{
	int err;

	bufferevent_being_built = bufferevent;
	err = REAL(bufferevent_init_common_)(bufferevent, real, ops, options);
	bufferevent_being_built = NULL;
	return err;
}

/* Unlike an event, a deferred callback is always cancelled or finalized before it is freed. */
void event_deferred_cb_init_(struct event_callback *callback, ev_uint8_t priority,
			     deferred_function *function, void *arg)
{
	bool of_bufferevent = arg && arg == bufferevent_being_built;

	if (library_adapted())
		function = trampoline_wrap(function, of_bufferevent ? ROLE_BUFFEREVENT_DEFERRED :
								      ROLE_DEFERRED);
	REAL(event_deferred_cb_init_)(callback, priority, function, arg);
}

/* An event that was freed without a word may have left its task at this address. */
static struct task *find_task(struct base *base, const struct event_callback *callback)
{
	struct task *task = task_find(base, callback);

	if (!task || task->deferred || callback->evcb_flags & EVLIST_INIT)
		return task;
	task_forget(base, callback);
	return NULL;
}

/* A reply from evdns belongs to the tree that asked, whichever handler comes to schedule it. */
static struct tree *tree_of_reply(struct base *base, const void *arg)
{
	struct task *lookup = task_find(base, arg);
	struct worker *caller = loop_caller(base->loop);
	struct tree *calling = caller ? tree_root(caller->tree) : NULL;

	if (lookup && lookup->lookup)
		return lookup->member.tree;
	if (!task_in_resolver &&
	    !(calling && (calling->neutral || calling == tree_root(base->stray_lookups.tree))))
		return NULL;
	member_found_tree(base->loop, &base->stray_lookups, NULL);
	return base->stray_lookups.tree;
}

static void place(struct base *base, struct task *task, const struct event_callback *callback)
{
	struct bufferevent *bufferevent = callback->evcb_arg;
	struct tree *tree;

	task->deferred = true;
	if (trampoline_unwrap(callback->evcb_cb_union.evcb_selfcb).role ==
	    ROLE_BUFFEREVENT_DEFERRED) {
		struct task *reader = task_register_event(base, &bufferevent->ev_read);

		tree = reader ? reader->member.tree : NULL;
	} else {
		tree = tree_of_reply(base, callback->evcb_arg);
		task->once = tree;
	}
	member_join(base->loop, &task->member, tree);
}

/* Returns whether it is waiting in the agent's queue. */
static bool register_deferred(struct base *base, const struct event_callback *callback)
{
	struct task *task = find_task(base, callback);

	/* The last user of this address ran in a loop that the adapter did not drive. */
	if (task && task->once && !task->member.queued) {
		task_forget(base, callback);
		task = NULL;
	}
	if (task) {
		task_touch(base, task);
		return task->member.queued;
	}
	task = task_get(base, callback);
	if (task)
		place(base, task, callback);
	if (task && !task->member.tree)
		task_register(base, task);
	return false;
}

/* Returns whether it was not scheduled already: callers take a reference if so. */
int event_deferred_cb_schedule_(struct event_base *real, struct event_callback *callback)
{
	struct base *base = find(real);
	BATON_SCOPE();
	bool queued = false;
	int scheduled;

	if (base) {
		loop_lock(base->loop);
		queued = register_deferred(base, callback);
		loop_unlock(base->loop);
	}
	scheduled = !queued && REAL(event_deferred_cb_schedule_)(real, callback);
	events_announce_change(base);
	return scheduled;
}

static void touch_and_forget(struct base *base, const struct event_callback *key)
{
	struct task *task = find_task(base, key);

	if (task)
		task_touch(base, task);
	task_forget(base, key);
}

void event_deferred_cb_cancel_(struct event_base *real, struct event_callback *callback)
{
	struct base *base = find(real);
	BATON_SCOPE();

	REAL(event_deferred_cb_cancel_)(real, callback);
	if (!base)
		return;
	loop_lock(base->loop);
	touch_and_forget(base, callback);
	loop_unlock(base->loop);
}

/*
 * libevent would run the finalizer after whichever of the callbacks is running. It sees none
 * running and uses the first, so that one joins the trees of all the others.
 */
static void gather(struct base *base, struct event_callback **callbacks, int count)
{
	struct task *first = task_get(base, callbacks[0]);

	for (int i = 1; i < count; i++) {
		struct task *task = find_task(base, callbacks[i]);

		if (first && task)
			member_join(base->loop, &first->member, task->member.tree);
		task_forget(base, callbacks[i]);
	}
	if (!first)
		return;
	member_dequeue(base->loop, &first->member);
	task_register(base, first);
}

int event_callback_finalize_many_(struct event_base *real, int count,
				  struct event_callback **callbacks, deferred_function *finalizer)
{
	struct base *base = find(real);
	BATON_SCOPE();
	int err;

	if (base) {
		loop_lock(base->loop);
		gather(base, callbacks, count);
		loop_unlock(base->loop);
		finalizer = trampoline_wrap(finalizer, ROLE_FINALIZER);
	}
	err = REAL(event_callback_finalize_many_)(real, count, callbacks, finalizer);
	events_announce_change(base);
	return err;
}

void bufferevent_getcb(struct bufferevent *bufferevent, bufferevent_data_cb *on_read,
		       bufferevent_data_cb *on_write, bufferevent_event_cb *on_event, void **arg)
{
	REAL(bufferevent_getcb)(bufferevent, on_read, on_write, on_event, arg);
	if (on_read)
		*on_read = (void *)trampoline_unwrap(*on_read).function;
	if (on_write)
		*on_write = (void *)trampoline_unwrap(*on_write).function;
	if (on_event)
		*on_event = (void *)trampoline_unwrap(*on_event).function;
}
