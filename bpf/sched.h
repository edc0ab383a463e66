/* The scheduler's hooks: where a loop thread's time goes, and who had a part in that. */
#pragma once

#include "iterations.h"
#include "wakeups.h"

/* A wait for the CPU shorter than this does not make a hog of the task that had it. */
#define HOG_MIN_NS 1000000

#define FUTEX_COMMAND 0x7f

/* Brackets a change of the clock. Only arm64 needs the full barrier of an atomic operation. */
static __always_inline void clock_step(struct probe_clock *clock)
{
	barrier();
#ifdef __TARGET_ARCH_x86
	clock->sequence++;
#else
	__sync_lock_test_and_set(&clock->sequence, clock->sequence + 1);
#endif
	barrier();
}

static __always_inline bool task_is_stopped(struct task_struct *task)
{
	return (task->__state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN)) ||
	       (task->jobctl & JOBCTL_TRAP_FREEZE) || (task->flags & PF_FROZEN);
}

/* A poll that was stopped and continued goes on as restart_syscall, from the same place. */
static __always_inline bool in_own_wait(struct task_struct *task, struct probe_thread *thread)
{
	struct pt_regs *regs = user_regs(task);
	int syscall = REGS_SYSCALL(regs);

	if (!thread->wait.kind || thread->spare || regs->sp != thread->wait.sp)
		return false;
	return syscall == thread->wait.syscall ||
	       (syscall == __NR_restart_syscall && REGS_IP(regs) == thread->wait_ip);
}

/* The task that loopwatch's own threads last took each CPU from, or 0 if it was free. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} displaced SEC(".maps");

static __always_inline void displaced_note(struct task_struct *task)
{
	__u64 *address = bpf_map_lookup_elem(&displaced, &(__u32){ 0 });

	if (address)
		*address = task->pid && !task->__state ? address_as_number(task) : 0;
}

static __always_inline struct task_struct *displaced_task(void)
{
	__u64 *address = bpf_map_lookup_elem(&displaced, &(__u32){ 0 });

	return address ? (struct task_struct *)*address : NULL;
}

/* loopwatch's threads run for moments, so the hog is the task that they cut in on. */
static __always_inline void hog_note(struct probe_thread *thread, struct task_struct *previous,
				     __u64 now)
{
	struct task_struct *hog = previous->tgid == own_kernel_pid ?
					  displaced_task() :
					  (struct task_struct *)address_as_number(previous);

	if (!previous->pid || !hog || (__u64)hog == thread->task)
		return;
	thread->witnesses.displaced_ns = now;
	peer_set(&thread->witnesses.hog, hog, -1);
}

static __always_inline void wake(struct probe_thread *thread, struct probe_wakeup wakeup)
{
	thread->clock.woken_state = wakeup.state;
	thread->clock.woken_ns = wakeup.ns;
	if (thread->clock.state == PROBE_IDLE) {
		thread->awake_ns = wakeup.ns;
		thread->start_ns = wakeup.ns;
		ring_doorbell();
	}
}

/* Keeps the iteration's longest block. Returns whether the one that has just ended is that. */
static __always_inline bool block_note(struct probe_thread *thread, struct task_struct *task)
{
	struct probe_witnesses *seen = &thread->witnesses;
	__u64 block_ns = thread->clock.woken_ns - thread->clock.since_ns;

	if (thread->clock.state != PROBE_BLOCKED || !thread->start_ns || !thread->wait.kind ||
	    (seen->woken_ns > thread->start_ns && block_ns < seen->block_ns))
		return false;
	seen->woken_ns = thread->clock.woken_ns;
	seen->block_ns = block_ns;
	seen->block_syscall = REGS_SYSCALL(user_regs(task));
	seen->waker = (struct probe_peer){ .syscall = -1 };
	return true;
}

static __always_inline void switch_out(struct slot slot, struct task_struct *task, bool preempted,
				       __u64 now)
{
	struct probe_clock *clock = &slot.at->clock;
	unsigned int task_state = task->__state;
	enum probe_state state;

	clock->spent.ns[PROBE_RUNQUEUE] += stolen_ns(task) - slot.at->stolen_ns;
	if (preempted || !task_state)
		state = runnable_state(task);
	else if (in_own_wait(task, slot.at))
		state = PROBE_IDLE;
	else
		state = task_is_stopped(task) ? PROBE_STOPPED : PROBE_BLOCKED;

	if (state == PROBE_IDLE) {
		struct moment moment = { .ns = now, .spent = clock->spent };

		/* A wait can be woken, kept from the CPU, and then find nothing to return. */
		if (iteration_is_over(slot.at, now, slot.at->target.threshold_ns))
			span_close(slot.at, slot.index, &moment, PROBE_RETURNED);
		slot.at->start_ns = 0;
		slot.at->start_spent = moment.spent;
	}
	queueing_mark(slot.at, task);
	clock_step(clock);
	clock->state = state;
	clock->since_ns = now;
	clock->woken_ns = 0;
	clock_step(clock);
	/* Its waker came too early to find it asleep. */
	if (!preempted && (task_state & TASK_WAKING))
		wake(slot.at, (struct probe_wakeup){ now, runnable_state(task) });
}

static __always_inline void switch_in(struct probe_thread *thread, struct task_struct *task,
				      struct task_struct *previous, __u64 now)
{
	struct probe_clock *clock = &thread->clock;
	__u64 queued_ns = clock->spent.ns[PROBE_RUNQUEUE];

	thread->stolen_ns = stolen_ns(task);
	if (probe_clock_sleeps(clock)) {
		wake(thread, unseen_wakeup(thread, task, now));
		block_note(thread, task);
	}
	clock_step(clock);
	probe_clock_advance(clock, now, &clock->spent);
	clock->state = PROBE_RUNNING;
	clock->since_ns = now;
	clock->woken_ns = 0;
	clock_step(clock);
	if (clock->spent.ns[PROBE_RUNQUEUE] - queued_ns > HOG_MIN_NS)
		hog_note(thread, previous, now);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	struct task_struct *previous = (void *)ctx[1], *next = (void *)ctx[2];
	struct slot leaving = slot_of_often(previous), arriving = slot_of_often(next);

	if (next->tgid == own_kernel_pid && previous->tgid != own_kernel_pid)
		displaced_note(previous);
	if (leaving.at)
		switch_out(leaving, previous, (bool)ctx[0], now_ns());
	if (arriving.at)
		switch_in(arriving.at, next, previous, now_ns());
	return 0;
}

/*
 * Whether the running task is waking `sleeper`'s futex. A timeout wakes it from an interrupt
 * instead, where the running task is a bystander.
 */
static __always_inline bool releases_futex(struct task_struct *waker, struct task_struct *sleeper)
{
	struct pt_regs *waking = user_regs(waker), *sleeping = user_regs(sleeper);
	int command = REGS_ARG1(waking) & FUTEX_COMMAND;

	return REGS_SYSCALL(waking) == __NR_futex && REGS_ARG0(waking) == REGS_ARG0(sleeping) &&
	       command != (REGS_ARG1(sleeping) & FUTEX_COMMAND);
}

static __always_inline void waker_send(struct slot slot)
{
	struct probe_waker_event *event;

	if (!ring_has_room())
		return;
	event = bpf_ringbuf_reserve(&events, sizeof(*event), 0);
	if (!event)
		return;
	event->head = (struct probe_event){ .type = PROBE_EVENT_WAKER, .slot = slot.index };
	event->waker = slot.at->witnesses.waker;
	stack_copy(&event->stack);
	bpf_ringbuf_submit(event, 0);
}

static __always_inline void waker_note(struct slot slot, struct task_struct *task)
{
	struct probe_witnesses *seen = &slot.at->witnesses;
	struct task_struct *waker = bpf_get_current_task_btf();
	int waker_syscall = waker->mm ? REGS_SYSCALL(user_regs(waker)) : -1;

	if (waker_syscall == __NR_futex && !releases_futex(waker, task))
		waker_syscall = -1;
	/* By the time a child wakes its parent, it has given up its memory. */
	if (waker->flags & PF_EXITING)
		waker_syscall = __NR_exit;
	peer_set(&seen->waker, waker, waker_syscall);

	if (waker_syscall == __NR_futex && waker->tgid == task->tgid && !slot.at->shared &&
	    seen->block_ns > slot.at->target.threshold_ns / 2)
		waker_send(slot);
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	struct slot slot = slot_of_often(task);

	if (!slot.at || !probe_clock_sleeps(&slot.at->clock))
		return 0;
	wake(slot.at, (struct probe_wakeup){ now_ns(), runnable_state(task) });
	if (block_note(slot.at, task))
		waker_note(slot, task);
	return 0;
}
