/* The calls that change an event, which the agent's queue and the event's tree must follow. */
#include <event2/event_struct.h>
#include <event2/thread.h>

#include "../core/bell.h"
#include "../core/real.h"
#include "base.h"
#include "baton.h"
#include "events.h"
#include "library.h"

struct evthread_lock_callbacks *evthread_get_lock_callbacks(void);

static __thread bool in_once;

/* NULL for libevent's own events, which run inside the pass. */
static struct base *base_of(const struct event *event)
{
	if (!library_adapted() || event->ev_evcallback.evcb_flags & EVLIST_INTERNAL)
		return NULL;
	return base_find(event->ev_base);
}

static void forget(struct base *base, const struct event *event)
{
	if (!base)
		return;
	loop_lock(base->loop);
	task_forget(base, event);
	loop_unlock(base->loop);
}

void events_announce_change(struct base *base)
{
	if (!base || base == turn.base)
		return;
	loop_lock(base->loop);
	if (base->loop->dispatcher->index)
		bell_wake_dispatcher(base->loop);
	loop_unlock(base->loop);
}

/* A bufferevent assigns its events again whenever it is given a socket. */
static void reassign(struct base *base, const struct event *event)
{
	struct task *task = task_find(base, event);

	if (task && task->coupled)
		member_dequeue(base->loop, &task->member);
	else
		task_forget(base, event);
}

int events_assign(struct event *event, struct event_base *real, evutil_socket_t fd, short events,
		  event_callback_fn callback, void *arg)
{
	BATON_SCOPE();
	int err = REAL(event_assign)(event, real, fd, events, trampoline_wrap(callback, ROLE_EVENT),
				     arg);
	struct base *base = base_of(event);

	if (!base)
		return err;
	loop_lock(base->loop);
	reassign(base, event);
	if (in_once)
		task_register_event(base, event);
	loop_unlock(base->loop);
	return err;
}

/* It adds its event by an internal call, so that is registered when it is assigned. */
int event_base_once(struct event_base *real, evutil_socket_t fd, short events,
		    event_callback_fn callback, void *arg, const struct timeval *timeout)
{
	if (library_answer_probe())
		return -1;
	if (!library_adapted())
		return REAL(event_base_once)(real, fd, events, callback, arg, timeout);

	BATON_SCOPE();
	int err;

	in_once = true;
	err = REAL(event_base_once)(real, fd, events, trampoline_wrap(callback, ROLE_CALLBACK), arg,
				    timeout);
	in_once = false;
	events_announce_change(base_find(real));
	return err;
}

int event_base_set(struct event_base *real, struct event *event)
{
	BATON_SCOPE();
	int err = REAL(event_base_set)(real, event);

	if (!err)
		forget(base_of(event), event);
	return err;
}

static bool is_queued_event(const struct task *task)
{
	return task && task->member.queued && task->call.callee.role == ROLE_EVENT;
}

/* Returns whether that was all that it was queued for. */
static bool withdraw_timeout(struct base *base, struct task *task)
{
	if (!is_queued_event(task) || !(CALL_RESULT(&task->call) & EV_TIMEOUT))
		return false;
	CALL_RESULT(&task->call) &= ~EV_TIMEOUT;
	if ((short)CALL_RESULT(&task->call))
		return false;
	member_dequeue(base->loop, &task->member);
	return true;
}

/*
 * The same for a timeout that came during the calling handler, and is still in libevent's queue.
 * Adding the event there would cancel the call, and not watch the descriptor again.
 */
static bool withdraw_uncaptured_timeout(struct base *base, struct event *event)
{
	bool overtaken;

	if (base != turn.base || !(event->ev_evcallback.evcb_flags & EVLIST_ACTIVE) ||
	    event->ev_res != EV_TIMEOUT)
		return false;
	loop_lock(base->loop);
	overtaken = base->loop->dispatcher != turn.worker;
	loop_unlock(base->loop);
	return overtaken && !REAL(event_del_noblock)(event);
}

/* Returns false if the event is due to be called and then deleted, which adding does not change. */
static bool prepare_to_add(struct base *base, const struct event *event, bool rescheduled)
{
	struct task *task;
	bool due;

	loop_lock(base->loop);
	task = task_register_event(base, event);
	if (rescheduled)
		withdraw_timeout(base, task);
	due = is_queued_event(task) && !(event->ev_events & EV_PERSIST);
	loop_unlock(base->loop);
	return !due;
}

int events_add(struct event *event, const struct timeval *timeout)
{
	BATON_SCOPE();
	struct base *base = base_of(event);
	int err = 0;

	if (base && timeout)
		withdraw_uncaptured_timeout(base, event);
	if (!base || prepare_to_add(base, event, timeout))
		err = REAL(event_add)(event, timeout);
	events_announce_change(base);
	return err;
}

int event_remove_timer(struct event *event)
{
	BATON_SCOPE();
	struct base *base = base_of(event);
	bool withdrawn = false;

	if (base) {
		loop_lock(base->loop);
		withdrawn = withdraw_timeout(base, task_find(base, event));
		loop_unlock(base->loop);
		withdrawn |= withdraw_uncaptured_timeout(base, event);
	}
	/* The timeout had deleted the event. Its period is forgotten only if a timer is pending. */
	if (withdrawn)
		REAL(event_add)(event, &(struct timeval){ .tv_sec = 1 });
	return REAL(event_remove_timer)(event);
}

void events_active(struct event *event, int result, short calls)
{
	BATON_SCOPE();
	struct base *base = base_of(event);
	bool merged = false;

	if (base) {
		struct task *task;

		loop_lock(base->loop);
		task = task_register_event(base, event);
		merged = is_queued_event(task);
		if (merged)
			CALL_RESULT(&task->call) |= result;
		loop_unlock(base->loop);
	}
	if (!merged)
		REAL(event_active)(event, result, calls);
	events_announce_change(base);
}

int events_pending(const struct event *event, short events, struct timeval *timeout)
{
	BATON_SCOPE();
	struct base *base = base_of(event);
	int pending = REAL(event_pending)(event, events, timeout);
	struct task *task;

	if (!base)
		return pending;
	loop_lock(base->loop);
	task = task_find(base, event);
	if (is_queued_event(task))
		pending |= (CALL_RESULT(&task->call) | event->ev_events) & events &
			   (EV_TIMEOUT | EV_READ | EV_WRITE | EV_CLOSED | EV_SIGNAL);
	loop_unlock(base->loop);
	return pending;
}

static bool is_running(const struct base *base, const struct event *event)
{
	for (unsigned int i = 0; i < LOOPWATCH_BLOCK_THREADS; i++)
		if (base->running[i] == event && base->loop->workers[i].in_handler)
			return true;
	return false;
}

/* libevent promises its threaded users that deleting an event waits for its callback. */
static int delete_event(struct event *event, int (*delete_real)(struct event *), bool blocks)
{
	BATON_SCOPE();
	struct base *base = base_of(event);
	int err = delete_real(event);
	struct task *task;

	if (!base)
		return err;
	blocks = blocks && base != turn.base && REAL(evthread_get_lock_callbacks)()->lock;
	loop_lock(base->loop);
	task = task_find(base, event);
	if (task)
		task_touch(base, task);
	if (is_queued_event(task))
		member_dequeue(base->loop, &task->member);
	base->waiters++;
	while (blocks && is_running(base, event))
		pthread_cond_wait(&base->loop->changed, &base->loop->lock);
	base->waiters--;
	loop_unlock(base->loop);
	return err;
}

int events_del(struct event *event)
{
	return delete_event(event, REAL(event_del), !(event->ev_events & EV_FINALIZE));
}

int event_del_block(struct event *event)
{
	return delete_event(event, REAL(event_del_block), true);
}

int event_del_noblock(struct event *event)
{
	return delete_event(event, REAL(event_del_noblock), false);
}

void events_free(struct event *event)
{
	BATON_SCOPE();
	struct base *base = base_of(event);

	if (base) {
		events_del(event);
		forget(base, event);
	}
	REAL(event_free)(event);
}

/* libevent calls this before it frees an event that is part of one of its own objects. */
void event_debug_unassign(struct event *event)
{
	BATON_SCOPE();

	forget(base_of(event), event);
	REAL(event_debug_unassign)(event);
}

static int finalize(struct base *base, unsigned int flags, struct event *event, void *finalizer)
{
	BATON_SCOPE();
	struct task *task;
	int err;

	loop_lock(base->loop);
	task = task_register_event(base, event);
	if (task)
		member_dequeue(base->loop, &task->member);
	loop_unlock(base->loop);
	err = REAL(event_finalize)(flags, event, finalizer);
	events_announce_change(base);
	return err;
}

int events_finalize(unsigned int flags, struct event *event, event_finalize_callback_fn finalizer)
{
	struct base *base = base_of(event);

	if (!base)
		return REAL(event_finalize)(flags, event, finalizer);
	return finalize(base, flags, event, trampoline_wrap(finalizer, ROLE_FINALIZER));
}

/* libevent would free the event when the finalizer is captured, so the trampoline does it later. */
int event_free_finalize(unsigned int flags, struct event *event,
			event_finalize_callback_fn finalizer)
{
	struct base *base = base_of(event);
	void *wrapped = base ? trampoline_wrap(finalizer, ROLE_FREEING_FINALIZER) : NULL;

	if (!wrapped || wrapped == finalizer)
		return REAL(event_free_finalize)(flags, event, finalizer);
	return finalize(base, flags, event, wrapped);
}

event_callback_fn event_get_callback(const struct event *event)
{
	return (void *)trampoline_unwrap(REAL(event_get_callback)(event)).function;
}

void event_get_assignment(const struct event *event, struct event_base **real, evutil_socket_t *fd,
			  short *events, event_callback_fn *callback, void **arg)
{
	REAL(event_get_assignment)(event, real, fd, events, callback, arg);
	if (callback)
		*callback = (void *)trampoline_unwrap(*callback).function;
}
