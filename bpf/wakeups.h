/*
 * When a thread was woken, if no hook saw it: under load user space detaches sched_waking. The
 * scheduler's own count of run-queue time then tells, once the thread runs or is looked at.
 */
#pragma once

#include "threads.h"

#define NOT_LINGERING (~0ULL)

/* Set by user space: each wake-up before this is known. 0 while the hook sees them all. */
__u64 wakeups_known_ns;
/* That count does not tell a quota from a crowded CPU, so from then on the hook is needed. */
bool throttling_seen;

static __always_inline bool kernel_counts_queueing(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info) && bpf_core_field_exists(task->se.cfs_rq);
}

/* Newer kernels throttle each task as it leaves the kernel, and older ones only its queue. */
static __always_inline enum probe_state runnable_state(struct task_struct *task)
{
	if (bpf_core_field_exists(task->se.cfs_rq->throttle_count) &&
	    BPF_CORE_READ(task, se.cfs_rq, throttle_count))
		return PROBE_THROTTLED;
	if (bpf_core_field_exists(task->throttled) && BPF_CORE_READ(task, throttled))
		return PROBE_THROTTLED;
	return PROBE_RUNQUEUE;
}

static __always_inline bool has_ever_been_throttled(struct task_struct *task)
{
	if (bpf_core_field_exists(task->se.cfs_rq->throttled_clock_pelt_time))
		return task->se.cfs_rq->throttled_clock_pelt_time;
	return bpf_core_field_exists(task->se.cfs_rq->throttled_clock_task_time) &&
	       task->se.cfs_rq->throttled_clock_task_time;
}

/* As the task falls asleep. Since Linux 6.12 it may linger on its queue meanwhile. */
static __always_inline void queueing_mark(struct probe_thread *thread, struct task_struct *task)
{
	bool lingers = bpf_core_field_exists(task->se.sched_delayed) && task->se.sched_delayed;

	if (!kernel_counts_queueing(task))
		return;
	if (!throttling_seen && has_ever_been_throttled(task))
		throttling_seen = true;
	thread->run_delay_ns = task->sched_info.run_delay;
	thread->migrations = lingers ? task->se.nr_migrations : NOT_LINGERING;
}

/* The scheduler's figures for a runnable task. */
struct queueing {
	__u64 run_delay_ns;
	__u64 last_queued_ns;
	__u64 migrations;
};

/* `running` is a task on this CPU, whose queue's clock is fresh. */
static __always_inline __u64 queueing_began_ns(struct probe_thread *thread,
					       struct queueing queueing,
					       struct task_struct *running, __u64 now)
{
	__u64 earliest_ns = wakeups_known_ns, since_ns = thread->clock.since_ns;
	__s64 waited_ns = queueing.run_delay_ns - thread->run_delay_ns;

	/* The kernel takes a lingering task that it moves to another CPU for a woken one. */
	if (!earliest_ns ||
	    (thread->migrations != NOT_LINGERING && thread->migrations != queueing.migrations))
		return now;
	if (queueing.last_queued_ns)
		waited_ns += running->se.cfs_rq->rq->clock - queueing.last_queued_ns;
	if (earliest_ns <= since_ns)
		earliest_ns = since_ns + 1;
	if (waited_ns < 0 || earliest_ns > now)
		return now;
	return (__u64)waited_ns < now - earliest_ns ? now - waited_ns : earliest_ns;
}

/* For a sleeper that is getting a CPU with no wake-up on its clock. */
static __always_inline struct probe_wakeup unseen_wakeup(struct probe_thread *thread,
							 struct task_struct *task, __u64 now)
{
	struct probe_wakeup wakeup = { .ns = now, .state = PROBE_RUNQUEUE };

	if (thread->found.ns > thread->clock.since_ns)
		return thread->found;
	if (kernel_counts_queueing(task)) {
		struct queueing queueing = { task->sched_info.run_delay,
					     task->sched_info.last_queued, task->se.nr_migrations };

		wakeup.ns = queueing_began_ns(thread, queueing, task, now);
		/* It had not been when the hook was dropped. */
		if (has_ever_been_throttled(task))
			wakeup.state = PROBE_THROTTLED;
	}
	return wakeup;
}

/*
 * The hooks run on meanwhile, so this writes nothing of theirs. What it finds is no later than
 * `now`, and so is older than whatever the clock shows next. Global, so that the verifier walks it
 * once.
 */
__noinline int find_wakeup(__u32 index, __u64 now)
{
	struct probe_thread *thread = slot_at(index).at;
	struct task_struct *task;
	struct queueing queueing;
	unsigned int state;

	if (!thread || !thread->task || !probe_clock_sleeps(&thread->clock) ||
	    thread->found.ns > thread->clock.since_ns)
		return 0;
	task = (struct task_struct *)thread->task;
	state = BPF_CORE_READ(task, __state);
	if (state && !(state & TASK_WAKING))
		return 0;

	queueing = (struct queueing){ BPF_CORE_READ(task, sched_info.run_delay),
				      BPF_CORE_READ(task, sched_info.last_queued),
				      BPF_CORE_READ(task, se.nr_migrations) };
	thread->found.state = runnable_state(task);
	barrier();
	thread->found.ns = queueing_began_ns(thread, queueing, bpf_get_current_task_btf(), now);
	return 0;
}

/* Run by the watchdog, for a batch of slots from ctx[0] on. Returns whether the kernel tells. */
SEC("raw_tp")
int find_wakeups(__u64 *ctx)
{
	__u64 now = now_ns();
	__u32 first = ctx[0];

	if (!kernel_counts_queueing(bpf_get_current_task_btf()))
		return false;
	for (__u32 i = 0; i < PROBE_WAKEUP_BATCH && first + i < slots_ever_used; i++)
		find_wakeup(first + i, now);
	return true;
}
