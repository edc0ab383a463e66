#include "pass.h"

#include <event2/event_struct.h>
#include <string.h>

#include "../core/real.h"
#include "../core/wait.h"
#include "base.h"
#include "baton.h"

/* How many callbacks that others activate may join a batch before the kernel is asked again. */
#define BATCH_SLACK 32

void event_active_later_(struct event *event, int result);

/* Polling more often than it was asked to does no harm to any other base. */
static atomic_bool wants_prompt_priorities;

static void queue_call(struct base *base, struct task *task, const struct event *event,
		       struct call call)
{
	bool merges = event && task->member.queued;

	if (merges)
		CALL_RESULT(&call) |= CALL_RESULT(&task->call);
	if (!task->member.queued || call.callee.role >= ROLE_FINALIZER)
		task->calls = 0;
	/* libevent counts a signal's deliveries down, and drops the rest if the pass is broken. */
	if (event && event->ev_events & EV_SIGNAL)
		task->calls += 1 + event->ev_.ev_signal.ev_ncalls;
	else if (!merges)
		task->calls++;
	task->call = call;
	task->watched = event && base->withholds ? event->ev_events : 0;
	member_found_tree(base->loop, &task->member, NULL);
	member_enqueue(base->loop, &task->member);
}

bool pass_capture(struct callee callee, const long arguments[6])
{
	struct base *base = turn.base;
	struct event *event =
		callee.role == ROLE_EVENT ? REAL(event_base_get_running_event)(base->real) : NULL;
	const struct event_callback *key = event ? &event->ev_evcallback : (void *)arguments[0];
	struct call call = { .callee = callee };
	struct task *task;

	base->fired = true;
	if (key->evcb_flags & EVLIST_INTERNAL)
		return false;
	/* libevent polls again when it has emptied the queue of one priority. */
	if ((!key->evcb_active_next.tqe_next || wants_prompt_priorities) &&
	    REAL(event_base_get_npriorities)(base->real) > 1)
		base->batch_left = 0;
	memcpy(call.arguments, arguments, sizeof(call.arguments));
	loop_lock(base->loop);
	task = task_get(base, key);
	if (task)
		queue_call(base, task, event, call);
	loop_unlock(base->loop);
	return task;
}

int pass_wait(struct loop *loop, const struct wait *wait)
{
	struct base *base = turn.base;
	bool yielded;
	int count;

	if (!turn.in_pass || base->loop != loop)
		return wait_as_outsider(loop, wait);
	REAL(event_base_loopbreak)(base->real);
	if (!base->polling)
		return 0;
	base->idle_ms = wait->timeout_ms;
	yielded = !turn.worker->index && baton_yield();
	loop_lock(loop);
	base->withholds =
		loop->running || !TAILQ_EMPTY(&loop->queue) || (base->withholds && base->active);
	count = wait_collect(loop, turn.worker, wait, NULL);
	loop_unlock(loop);
	baton_retake(yielded);
	return count;
}

void pass_count_active(struct base *base)
{
	base->active = REAL(event_base_get_num_events)(base->real, EVENT_BASE_COUNT_ACTIVE);
}

bool pass_batch_goes_on(const struct base *base)
{
	return base->active && base->batch_left > 0;
}

int pass_run(struct base *base, int flags)
{
	int result;

	base->polling = !pass_batch_goes_on(base);
	base->batch_left = base->polling ? BATCH_SLACK : base->batch_left - 1;
	base->fired = false;
	if (base->polling)
		timerclear(&base->time_of_day);
	loop_unlock(base->loop);
	turn.in_pass = true;
	result = REAL(event_base_loop)(base->real, flags);
	turn.in_pass = false;
	pass_count_active(base);
	if (base->polling && base->batch_left)
		base->batch_left += base->active;
	loop_lock(base->loop);
	return result;
}

/* What libevent puts off until after the next poll is no part of this batch. */
void event_active_later_(struct event *event, int result)
{
	BATON_SCOPE();
	struct base *base = baton_base(event->ev_base);

	if (base && base->batch_left > base->active)
		base->batch_left = base->active;
	REAL(event_active_later_)(event, result);
}

int event_base_loopcontinue(struct event_base *real)
{
	BATON_SCOPE();
	struct base *base = baton_base(real);

	if (base)
		base->batch_left = 0;
	return REAL(event_base_loopcontinue)(real);
}

int event_config_set_max_dispatch_interval(struct event_config *config,
					   const struct timeval *interval, int callbacks,
					   int priority)
{
	wants_prompt_priorities = true;
	return REAL(event_config_set_max_dispatch_interval)(config, interval, callbacks, priority);
}
