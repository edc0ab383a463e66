#include "dispatch.h"

#include <poll.h>

#include "../core/real.h"
#include "../core/spare.h"
#include "../core/worker.h"
#include "base.h"
#include "baton.h"
#include "pass.h"

/*
 * The descriptor may have been held when this timeout came. libevent would have reported the two
 * together, and bufferevents take a timeout alone to mean that the peer is silent.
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
	pass_count_active(base);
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
	if (base->broke || (base->exiting && !pass_batch_goes_on(base)) ||
	    pass_run(base, EVLOOP_NO_EXIT_ON_EMPTY) < 0) {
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
	.wait = pass_wait,
	.step = step,
	.coalesces_changes = true,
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
		return !pass_batch_goes_on(base);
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
	/* The program may have moved the loop to another thread. */
	if (loop_owner(loop)->present && !loop_is_mine(loop))
		loop_disown(loop);
	return loop_own(loop);
}

static int drive(struct base *base, struct progress progress)
{
	bool relieved = false;
	int result = 0;

	while (!result && !base->broke) {
		struct worker *owner = own(base->loop);

		if (!relieved && run_task(base, owner, &relieved)) {
			progress.handled = true;
			relieved = relieved && !base->exiting;
			continue;
		}
		if (!relieved && is_done(base, &progress))
			break;
		/* After a stall the owner asks the kernel at once, which ends its iteration. */
		if (relieved)
			base->batch_left = 0;
		result = pass_run(base, pass_flags(base->loop, progress.flags, relieved));
		progress.drained = base->polling && !base->fired;
		relieved = false;
	}
	return result;
}

int dispatch_as_owner(struct base *base, int flags)
{
	struct loop *loop = base->loop;
	int result;

	base->broke = base->exiting = false;
	baton_begin_turn(base, loop_owner(loop));
	base->batch_left = 0;
	loop_lock(loop);
	result = drive(base, (struct progress){ .flags = flags });
	baton_end_turn();
	/* The program is free to take everything apart once the loop has returned. */
	loop_await_handlers(loop);
	loop_unlock(loop);
	return result;
}
