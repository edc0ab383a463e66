#include "dispatch.h"

#include <event2/event_struct.h>
#include <poll.h>
#include <string.h>

#include "../core/bell.h"
#include "../core/real.h"
#include "../core/spare.h"
#include "../core/wait.h"
#include "../core/worker.h"
#include "base.h"
#include "baton.h"
#include "library.h"

/* How many callbacks that others activate may join a batch before the kernel is asked again. */
#define BATCH_SLACK 32

void event_warnx(const char *format, ...);
int evutil_gettime_monotonic_(struct evutil_monotonic_timer *timer, struct timeval *now);

static void queue_call(struct base *base, struct task *task, const struct event *event,
		       struct call call)
{
	bool merges = event && task->member.queued;

	if (merges)
		CALL_RESULT(&call) |= CALL_RESULT(&task->call);
	if (!task->member.queued)
		task->calls = 0;
	/* libevent counts a signal's deliveries down, and drops the rest when the pass is broken.
	 */
	if (event && event->ev_events & EV_SIGNAL)
		task->calls += 1 + event->ev_.ev_signal.ev_ncalls;
	else if (!merges)
		task->calls++;
	task->call = call;
	task->watched = event && member_is_busy(&task->member) ? event->ev_events : 0;
	member_found_tree(base->loop, &task->member, NULL);
	member_enqueue(base->loop, &task->member);
}

bool dispatch_capture(struct callee callee, const long arguments[6])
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
	if (!key->evcb_active_next.tqe_next && REAL(event_base_get_npriorities)(base->real) > 1)
		base->batch_left = 0;
	memcpy(call.arguments, arguments, sizeof(call.arguments));
	loop_lock(base->loop);
	task = task_get(base, key);
	if (task)
		queue_call(base, task, event, call);
	loop_unlock(base->loop);
	return task;
}

static int wait_in_pass(struct loop *loop, const struct wait *wait)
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
	count = wait_collect(loop, turn.worker, wait, NULL);
	loop_unlock(loop);
	baton_retake(yielded);
	return count;
}

/* Time stands still between the passes of a batch, or timers could keep it from ever ending. */
int evutil_gettime_monotonic_(struct evutil_monotonic_timer *timer, struct timeval *now)
{
	int err = 0;

	if (!turn.in_pass)
		return REAL(evutil_gettime_monotonic_)(timer, now);
	if (turn.base->polling)
		err = REAL(evutil_gettime_monotonic_)(timer, &turn.base->polled_at);
	*now = turn.base->polled_at;
	return err;
}

/* From here on the baton and the loop's lock are held, but libevent is called without the lock. */

static void count_active(struct base *base)
{
	base->active = REAL(event_base_get_num_events)(base->real, EVENT_BASE_COUNT_ACTIVE);
}

static bool batch_goes_on(const struct base *base)
{
	return base->active && base->batch_left > 0;
}

/* Returns what event_base_loop() does. */
static int pass(struct base *base, int flags)
{
	int result;

	base->polling = !batch_goes_on(base);
	base->batch_left = base->polling ? BATCH_SLACK : base->batch_left - 1;
	base->fired = false;
	loop_unlock(base->loop);
	turn.in_pass = true;
	result = REAL(event_base_loop)(base->real, flags);
	turn.in_pass = false;
	count_active(base);
	if (base->polling && base->batch_left)
		base->batch_left += base->active;
	loop_lock(base->loop);
	return result;
}

/*
 * The descriptor was masked when this timeout came. libevent would have reported the two together,
 * and bufferevents take a timeout alone to mean that the peer is silent.
 */
static void add_readiness(struct call *call, short watched)
{
	struct pollfd fd = { .fd = CALL_FD(call),
			     .events = (watched & EV_READ ? POLLIN : 0) |
				       (watched & EV_WRITE ? POLLOUT : 0) };

	if (!fd.events || !(CALL_RESULT(call) & EV_TIMEOUT) || poll(&fd, 1, 0) <= 0)
		return;
	if (fd.revents & (POLLIN | POLLERR | POLLHUP))
		CALL_RESULT(call) |= watched & EV_READ;
	if (fd.revents & (POLLOUT | POLLERR | POLLHUP))
		CALL_RESULT(call) |= watched & EV_WRITE;
}

static void make_call(struct base *base, struct worker *worker, struct call call, short watched)
{
	struct loop *loop = base->loop;
	int epfd = loop->epfd;
	sigset_t mask;

	if (worker->index)
		mask = loop->signal_mask;
	loop_unlock(loop);
	add_readiness(&call, watched);
	if (worker->index)
		spare_enter_handler(&mask, epfd);
	trampoline_call(call.callee, call.arguments);
	if (worker->index)
		spare_leave_handler(epfd);
	/* The timer of event_base_loopexit() sets a flag that the next pass would clear. */
	if (REAL(event_base_got_exit)(base->real))
		base->exiting = true;
	count_active(base);
	loop_lock(loop);
}

/* Returns false if no task may run. Sets *relieved as worker_end() returns. */
static bool run_task(struct base *base, struct worker *worker, bool *relieved)
{
	struct task *task = (struct task *)worker_begin(worker);
	struct call call;
	short watched;

	if (!task)
		return false;
	call = task->call;
	watched = task->watched;
	base->running[worker->index] = call.callee.role == ROLE_EVENT ? task->key : NULL;
	if (--task->calls)
		member_enqueue(base->loop, &task->member);
	else if (task->once || call.callee.role >= ROLE_FINALIZER)
		task_forget(base, task->key);
	make_call(base, worker, call, watched);
	base->running[worker->index] = NULL;
	if (base->waiters)
		pthread_cond_broadcast(&base->loop->changed);
	*relieved = worker_end(worker);
	return true;
}

static int step_as_spare(struct base *base, struct worker *spare)
{
	bool relieved;

	if (!worker_dispatches(spare) || (!base->broke && run_task(base, spare, &relieved)))
		return 0;
	/* Only the owner can leave the loop. */
	if (base->broke || (base->exiting && !batch_goes_on(base)) ||
	    pass(base, EVLOOP_NO_EXIT_ON_EMPTY) < 0) {
		spare_retire_all(base->loop);
		return 0;
	}
	return base->fired || !base->polling ? 0 : base->idle_ms;
}

static int step(struct worker *spare)
{
	struct base *base = base_of_loop(spare->loop);
	int timeout_ms;

	baton_begin_turn(base, spare);
	loop_lock(base->loop);
	timeout_ms = step_as_spare(base, spare);
	loop_unlock(base->loop);
	baton_end_turn();
	return timeout_ms;
}

const struct adapter dispatch_adapter = {
	.wait = wait_in_pass,
	.step = step,
};

/* How far a call of event_base_loop() has got. */
struct progress {
	int flags;
	bool handled; /* any callback */
	bool drained; /* the last poll found nothing to do */
};

/* Spares may still be running callbacks, and the loop goes on for as long as they do. */
static bool is_done(const struct base *base, const struct progress *progress)
{
	if (base->exiting)
		return !batch_goes_on(base);
	if (base->active || base->loop->running)
		return false;
	return (progress->flags & EVLOOP_ONCE && progress->handled) ||
	       (progress->flags & EVLOOP_NONBLOCK && progress->drained);
}

static int pass_flags(const struct loop *loop, int flags, bool relieved)
{
	if (relieved)
		return EVLOOP_NO_EXIT_ON_EMPTY | EVLOOP_NONBLOCK;
	return loop->running ? EVLOOP_NO_EXIT_ON_EMPTY : flags;
}

static struct worker *own(struct loop *loop)
{
	struct worker *owner = loop_own(loop);

	if (owner)
		return owner;
	/* The program has moved the loop to another thread. */
	loop_disown(loop);
	return loop_own(loop);
}

static int drive(struct base *base, struct progress progress)
{
	bool relieved = false;
	int result = 0;

	while (!result && !base->broke) {
		struct worker *owner = own(base->loop);

		if (!owner)
			return -1;
		if (!relieved && run_task(base, owner, &relieved)) {
			progress.handled = true;
			continue;
		}
		if (!relieved && is_done(base, &progress))
			break;
		/* After a stall the owner asks the kernel at once, which ends its iteration. */
		if (relieved)
			base->batch_left = 0;
		result = pass(base, pass_flags(base->loop, progress.flags, relieved));
		progress.drained = base->polling && !base->fired;
		relieved = false;
	}
	return result;
}

/* The program is free to take everything apart once the loop has returned. */
static void await_spares(struct loop *loop)
{
	baton_end_turn();
	while (loop->running)
		pthread_cond_wait(&loop->changed, &loop->lock);
}

static int run_as_owner(struct base *base, int flags)
{
	struct loop *loop = base->loop;
	int result;

	base->broke = base->exiting = false;
	baton_begin_turn(base, loop_owner(loop));
	base->batch_left = 0;
	loop_lock(loop);
	result = drive(base, (struct progress){ .flags = flags });
	await_spares(loop);
	loop_unlock(loop);
	return result;
}

/* A loop that runs inside another's callback is part of that callback, and is left to libevent. */
static int run_unadapted(struct event_base *real, int flags)
{
	bool in_pass = turn.in_pass;
	int result;

	turn.in_pass = false;
	result = REAL(event_base_loop)(real, flags);
	turn.in_pass = in_pass;
	return result;
}

int event_base_loop(struct event_base *real, int flags)
{
	struct base *base = library_adapted() ? base_find(real) : NULL;
	int result;

	if (!base)
		return run_unadapted(real, flags);
	if (atomic_exchange(&base->looping, true)) {
		REAL(event_warnx)("%s: the base's loop is running already", __func__);
		return -1;
	}
	base->driven = !turn.base && !spare_self;
	result = base->driven ? run_as_owner(base, flags) : run_unadapted(real, flags);
	base->looping = false;
	return result;
}

static struct base *find_driven(const struct event_base *real)
{
	struct base *base = base_find(real);

	return base && base->driven ? base : NULL;
}

/* Programs call this from signal handlers, so it does not wait for a lock that may be its own. */
int event_base_loopbreak(struct event_base *real)
{
	struct base *base = find_driven(real);

	if (!base)
		return REAL(event_base_loopbreak)(real);
	base->broke = true;
	if (base->looping && !loop_locks_held) {
		loop_lock(base->loop);
		if (loop_caller(base->loop) != base->loop->dispatcher)
			bell_ring(base->loop, BELL_WAKE);
		loop_unlock(base->loop);
	}
	return 0;
}

int event_base_loopcontinue(struct event_base *real)
{
	BATON_SCOPE();

	if (turn.base && turn.base->real == real)
		turn.base->batch_left = 0;
	return REAL(event_base_loopcontinue)(real);
}

int event_base_got_break(struct event_base *real)
{
	struct base *base = find_driven(real);

	return base ? base->broke : REAL(event_base_got_break)(real);
}

int event_base_got_exit(struct event_base *real)
{
	struct base *base = find_driven(real);

	return base ? base->exiting : REAL(event_base_got_exit)(real);
}

struct event *event_base_get_running_event(struct event_base *real)
{
	if (turn.base && turn.base->real == real && !turn.in_pass)
		return (struct event *)turn.base->running[turn.worker->index];
	return REAL(event_base_get_running_event)(real);
}
