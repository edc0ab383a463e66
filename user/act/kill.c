/* --kill-after: SIGTERM to a process whose loop is stuck for good, and SIGKILL if that fails. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "act/action.h"
#include "act/kill_guard.h"
#include "base/clock.h"
#include "base/diag.h"
#include "probe/targets_match.h"

/* The grace period is --kill-after, within these bounds. */
#define GRACE_MIN_NS NS_PER_S
#define GRACE_MAX_NS (5 * NS_PER_S)
/* An alarm that has not been raised again for this long says nothing about the present. */
#define ALARM_FRESH_NS (NS_PER_S / 4)

struct killer {
	GPtrArray *loops;
	GPtrArray *endings;
};

struct guarded_loop {
	struct killer *killer;
	struct action_loop facts; /* without its listeners */

	/* Written by the watchdog. */
	_Atomic uint64_t raised; /* the stall that lasts, or 0 */
	_Atomic uint64_t raised_ns;
	_Atomic enum cause starved;

	/* About the last stall that was described as open. */
	uint64_t stall;
	struct kill_guard guard;
	bool condemned; /* by the record that is being written */
	const char *signal; /* the last that was sent */
	const char *skipped;
};

/* A process that has been sent SIGTERM. */
struct ending {
	int pidfd;
	uint64_t deadline_ns;
	struct kill_guard guard;
	struct guarded_loop *loop; /* NULL once the process has given it up */
	bool killed;
};

static void ending_free(void *ending)
{
	close(((struct ending *)ending)->pidfd);
	g_free(ending);
}

static int kill_open(const struct rule *rules, unsigned int rule_count, void **action)
{
	struct killer *killer;
	bool wanted = false;

	*action = NULL;
	for (unsigned int i = 0; i < rule_count; i++)
		wanted |= rules[i].kill_after_ns != 0;
	if (!wanted)
		return 0;
	killer = g_new(struct killer, 1);
	killer->loops = g_ptr_array_new_with_free_func(g_free);
	killer->endings = g_ptr_array_new_with_free_func(ending_free);
	*action = killer;
	return 0;
}

static void kill_close(void *action)
{
	struct killer *killer = action;

	g_ptr_array_unref(killer->loops);
	g_ptr_array_unref(killer->endings);
	g_free(killer);
}

static void kill_update(void *state, const struct action_loop *facts)
{
	struct guarded_loop *loop = state;

	loop->facts = *facts;
	loop->facts.listeners = NULL;
	loop->facts.listener_count = 0;
}

static void *kill_join(void *action, const struct action_loop *facts)
{
	struct guarded_loop *loop;

	if (!facts->rule->kill_after_ns || !facts->rule->selector_count)
		return NULL;
	loop = g_new0(struct guarded_loop, 1);
	loop->killer = action;
	kill_update(loop, facts);
	g_ptr_array_add(loop->killer->loops, loop);
	return loop;
}

static void kill_leave(void *state)
{
	struct killer *killer = ((struct guarded_loop *)state)->killer;

	for (unsigned int i = 0; i < killer->endings->len; i++) {
		struct ending *ending = killer->endings->pdata[i];

		if (ending->loop == state)
			ending->loop = NULL;
	}
	g_ptr_array_remove_fast(killer->loops, state);
}

/* While only a spare is stuck, the loop still turns. */
static void kill_raise(void *state, const struct alarm *alarm)
{
	struct guarded_loop *loop = state;

	if (alarm->spare)
		return;
	loop->starved = alarm->starved;
	loop->raised_ns = clock_now_ns();
	loop->raised = alarm->lasts(alarm) ? alarm->stall : 0;
}

static void kill_clear(void *state, const struct alarm *alarm)
{
	if (!alarm->spare)
		((struct guarded_loop *)state)->raised = 0;
}

static bool is_stuck(const struct guarded_loop *loop)
{
	return loop->raised && loop->raised == loop->stall;
}

static bool is_confirmed(const struct guarded_loop *loop, uint64_t now_ns)
{
	return is_stuck(loop) && now_ns <= loop->raised_ns + ALARM_FRESH_NS;
}

/* A process keeps its PID through exec, but not its name. */
static bool is_still_named(const struct action_loop *facts)
{
	struct procfs_stat stat;

	if (!facts->named || procfs_read_stat(facts->pid, &stat))
		return false;
	for (unsigned int i = 0; i < facts->rule->selector_count; i++) {
		const struct selector *selector = &facts->rule->selectors[i];

		if ((selector->kind == SELECT_PID && (pid_t)selector->number == facts->pid) ||
		    (selector->kind == SELECT_COMM &&
		     matcher_has_name(facts->probe, facts->pid, stat.comm, selector->text)))
			return true;
	}
	return false;
}

static const char *object_to_cause(enum cause cause)
{
	switch (cause) {
	case CAUSE_RUNQUEUE:
		return "the process is starved of CPU";
	case CAUSE_THROTTLED:
		return "the process is throttled";
	case CAUSE_STOPPED:
		return "the process was stopped";
	default:
		return NULL;
	}
}

/* What can change fastest is tested last. */
static const char *object(const struct guarded_loop *loop, const struct stall *stall)
{
	const char *objection;

	if (loop->facts.in_doubt)
		return "the loop is in doubt";
	if (!loop->facts.serves && !is_still_named(&loop->facts))
		return "the loop serves one client";
	objection = kill_guard_objection(&loop->guard, clock_now_ns()) ?:
			    object_to_cause(stall->cause)	       ?:
			    object_to_cause(loop->starved);
	if (objection)
		return objection;
	if (stall->duration_ns < loop->facts.rule->kill_after_ns + loop->guard.held_ns)
		return "the process was stopped, traced or frozen for part of that time";
	if (!is_confirmed(loop, clock_now_ns()))
		return "the loop may have recovered";
	return NULL;
}

static bool has_exited(const struct ending *ending)
{
	struct pollfd exited = { .fd = ending->pidfd, .events = POLLIN };

	return poll(&exited, 1, 0) > 0;
}

/* Several loops of one process may be stuck on the same lock. */
static bool is_ending(const struct killer *killer, pid_t pid)
{
	for (unsigned int i = 0; i < killer->endings->len; i++) {
		const struct ending *ending = killer->endings->pdata[i];

		if (ending->guard.pid == pid && !has_exited(ending))
			return true;
	}
	return false;
}

static void begin_stall(struct guarded_loop *loop, const struct stall *stall)
{
	loop->stall = stall->id;
	loop->guard = (struct kill_guard){ .pid = loop->facts.pid, .tid = stall->tid };
	loop->signal = NULL;
	loop->skipped = NULL;
}

static void kill_describe(void *state, struct stall *stall)
{
	struct guarded_loop *loop = state;
	bool open = stall->state == STALL_OPEN;

	loop->condemned = false;
	if (open && !stall->spare && stall->id != loop->stall)
		begin_stall(loop, stall);
	if (stall->id != loop->stall)
		return;
	if (open && !loop->signal && stall->duration_ns >= loop->facts.rule->kill_after_ns) {
		loop->skipped = is_ending(loop->killer, loop->facts.pid) ?
					"the process has been signalled already" :
					object(loop, stall);
		loop->condemned = !loop->skipped;
	}
	stall->remedies.kill.signal = loop->condemned ? "SIGTERM" : loop->signal;
	stall->remedies.kill.skipped = loop->skipped;
	stall->remedies.kill.present = stall->remedies.kill.signal || loop->skipped;
}

static int send_signal(int pidfd, pid_t pid, int number)
{
	int err = pidfd_send_signal(pidfd, number, NULL, 0) ? -errno : 0;

	if (!err)
		diag("sent SIG%s to process %d, whose loop is stuck.", sigabbrev_np(number), pid);
	else if (err != -ESRCH)
		diag("cannot signal process %d: %s. Grant CAP_KILL.", pid, g_strerror(-err));
	return err;
}

static void kill_written(void *state, const struct stall *stall)
{
	struct guarded_loop *loop = state;
	struct ending ending = { .guard = loop->guard, .loop = loop };

	if (!loop->condemned)
		return;
	loop->condemned = false;
	loop->skipped = object(loop, stall);
	if (loop->skipped)
		return;
	if (send_signal(loop->facts.pidfd, loop->facts.pid, SIGTERM)) {
		loop->skipped = "the signal could not be sent";
		return;
	}
	loop->signal = "SIGTERM";
	ending.pidfd = fcntl(loop->facts.pidfd, F_DUPFD_CLOEXEC, 0);
	ending.deadline_ns =
		clock_now_ns() + CLAMP(loop->facts.rule->kill_after_ns, GRACE_MIN_NS, GRACE_MAX_NS);
	if (ending.pidfd >= 0)
		g_ptr_array_add(loop->killer->endings, g_memdup2(&ending, sizeof(ending)));
}

/* Returns whether there is more to do. */
static bool pursue(struct ending *ending, uint64_t now_ns)
{
	struct guarded_loop *loop = ending->loop;

	if (has_exited(ending))
		return false;
	if (ending->killed)
		return true;
	/* The loop's thread may have gone with the loop. */
	if (!loop && ending->guard.tid != ending->guard.pid)
		ending->guard =
			(struct kill_guard){ .pid = ending->guard.pid, .tid = ending->guard.pid };
	kill_guard_observe(&ending->guard, now_ns);
	if (now_ns < ending->deadline_ns)
		return true;
	/* A loop that turns again is shutting down in its own time, or has chosen to go on. */
	if (loop && !(is_stuck(loop) && loop->signal))
		return false;
	if (kill_guard_objection(&ending->guard, now_ns) || (loop && !is_confirmed(loop, now_ns)))
		return true;
	ending->killed = !send_signal(ending->pidfd, ending->guard.pid, SIGKILL);
	if (ending->killed && loop)
		loop->signal = "SIGKILL";
	return ending->killed;
}

static void kill_tick(void *action, uint64_t now_ns)
{
	struct killer *killer = action;

	for (unsigned int i = 0; i < killer->loops->len; i++) {
		struct guarded_loop *loop = killer->loops->pdata[i];

		if (is_stuck(loop) && !loop->signal)
			kill_guard_observe(&loop->guard, now_ns);
	}
	for (unsigned int i = killer->endings->len; i > 0; i--) {
		if (!pursue(killer->endings->pdata[i - 1], now_ns))
			g_ptr_array_remove_index_fast(killer->endings, i - 1);
	}
}

const struct action_ops kill_action = {
	.open = kill_open,
	.close = kill_close,
	.tick = kill_tick,
	.join = kill_join,
	.update = kill_update,
	.leave = kill_leave,
	.raise = kill_raise,
	.clear = kill_clear,
	.describe = kill_describe,
	.written = kill_written,
};
