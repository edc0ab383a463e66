/* The system-call hook: entry into the loop's own wait ends one iteration and begins the next. */
#pragma once

#include "keys.h"

static __always_inline void own_wait_enter(struct probe_thread *thread, struct pt_regs *regs,
					   const struct probe_wait *wait, __u64 now)
{
	thread->wait = *wait;
	thread->wait_ip = REGS_IP(regs);
	thread->steady = false;
	thread->entered_ns = now;
	if (wait->timeout_ns)
		thread->deadline_ns =
			wait->timeout_ns == PROBE_FOREVER ? PROBE_FOREVER : now + wait->timeout_ns;
}

/* See loopwatch_mark.h. */
static __always_inline void on_mark(struct task_struct *task, struct slot slot,
				    struct probe_wait *wait, const struct moment *now)
{
	bool busy = wait->fd == LOOPWATCH_MARK_BUSY;
	struct probe_thread *thread = slot.at;

	/* Attached to in mid-work, a spare may have passed for a loop's own thread until now. */
	if (!thread->spare)
		loop_leave(slot, now);
	thread->spare = true;
	iteration_end(slot, now, PROBE_RETURNED);
	thread->start_ns = 0;
	if (!busy)
		return;

	wait->fd = REGS_ARG2(user_regs(task));
	wait->file = file_of(task, wait->fd);
	if (wait->file != thread->wait.file &&
	    key_announce_bare(slot, wait, now, PROBE_LEAD, false))
		thread->wait = *wait;
	iteration_begin(thread, now);
}

/*
 * A busy io_uring loop finds its completions in shared memory and only ever submits. It has come
 * round if it has taken a completion that arrived after the iteration first submitted.
 */
static __always_inline bool ring_has_turned(struct probe_thread *thread,
					    const struct probe_wait *wait, __u64 now)
{
	struct io_rings *rings = rings_of(wait->file);

	if (!rings || wait->file != thread->wait.file ||
	    !iteration_is_over(thread, now, thread->target.threshold_ns / PROBE_ARM_DIVISOR / 2))
		return false;
	if (thread->completions_start_ns != thread->start_ns) {
		thread->completions_start_ns = thread->start_ns;
		thread->completions = BPF_CORE_READ(rings, cq.tail);
	}
	return (__s32)(BPF_CORE_READ(rings, cq.head) - thread->completions) > 0;
}

static __always_inline bool wait_is_own(struct probe_thread *thread, struct probe_wait *wait,
					struct moment *now, bool could_lead, bool *known)
{
	struct probe_key *key = key_find(thread, wait);

	*known = key && key->announced && key->role == PROBE_OWN && thread->wait.kind;
	if (*known)
		return true;
	return key_consider(wait, now, could_lead) != PROBE_NESTED;
}

/* A new instance can take a closed one's number and address, so look before it is made. */
static __always_inline int on_create(struct task_struct *task, struct slot slot)
{
	__u32 pid = task_pid(task);
	struct probe_target *target = bpf_map_lookup_elem(&targets, &pid);
	struct moment now;

	if (target)
		target->created_ns = now_ns();
	if (slot.at && slot.at->wait.kind && !slot.at->spare && loop_is_closed(task, slot.at)) {
		moment_take(task, slot.at, &now);
		loop_leave(slot, &now);
	}
	return 0;
}

/* Global, so that the verifier walks it once and the steady path has no part in its frame. */
__noinline int on_any_wait(int syscall, int kind)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct slot slot = slot_of(task);
	struct probe_target *target = NULL;
	struct pt_regs *regs;
	bool mark, waits, could_lead, known = false;
	struct probe_wait wait;
	struct moment now;

	if (!slot.at) {
		target = target_of(task);
		if (!target || !regs_are_native(user_regs(task)))
			return 0;
	}

	regs = user_regs(task);
	wait_decode(task, regs, syscall, kind, &wait);
	mark = kind == PROBE_EPOLL &&
	       (wait.fd == LOOPWATCH_MARK_IDLE || wait.fd == LOOPWATCH_MARK_BUSY);
	waits = kind != PROBE_IO_URING || (REGS_ARG3(regs) & IORING_ENTER_GETEVENTS);
	could_lead = wait_complete(task, regs, &wait) && waits;
	if (target && (could_lead || mark))
		slot = slot_take(task, target);
	if (!slot.at)
		return 0;

	moment_take(task, slot.at, &now);
	if (mark) {
		on_mark(task, slot, &wait, &now);
	} else if (!slot.at->spare &&
		   (waits ? wait_is_own(slot.at, &wait, &now, could_lead, &known) :
			    ring_has_turned(slot.at, &wait, now.ns))) {
		iteration_end(slot, &now, PROBE_RETURNED);
		if (waits)
			own_wait_enter(slot.at, regs, &wait, now.ns);
		slot.at->steady = known && kind == PROBE_EPOLL && !slot.at->shared;
		iteration_begin(slot.at, &now);
	}
	return 0;
}

/* The same epoll wait as last time, of a thread that runs its loop alone. */
static __always_inline bool is_steady(struct probe_thread *thread, int syscall,
				      struct pt_regs *regs)
{
	return thread->steady && !thread->shared && regs->sp == thread->wait.sp &&
	       syscall == thread->wait.syscall && (int)REGS_ARG0(regs) == thread->wait.fd;
}

static __always_inline int on_call(int syscall, int kind)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct slot slot = slot_of_often(task);
	struct moment now;

	if (kind == PROBE_NO_WAIT)
		return on_create(task, slot);
	if (!slot.at && !may_be_target(task))
		return 0;
	if (!slot.at || !is_steady(slot.at, syscall, user_regs(task)))
		return on_any_wait(syscall, kind);
	moment_take(task, slot.at, &now);
	iteration_end(slot, &now, PROBE_RETURNED);
	slot.at->entered_ns = now.ns;
	iteration_begin(slot.at, &now);
	return 0;
}

/* The first of these hooks serves until user space hands over to one of the other two kinds. */
bool handed_over;

SEC("tp_btf/sys_enter")
int every_call(__u64 *ctx)
{
	int kind = call_kind(ctx[1]);

	if (kind >= 0 && !handed_over)
		on_call(ctx[1], kind);
	return 0;
}

#define X(name, kind)                                                \
	SEC("?fentry/" SYSCALL_PREFIX #name)                         \
	int fentry_##name(__u64 *ctx)                                \
	{                                                            \
		return handed_over ? on_call(__NR_##name, kind) : 0; \
	}
FOR_EACH_CALL(X)
#undef X

struct call_event {
	__u64 header;
	__s32 syscall;
};

SEC("?tracepoint")
int call_event(struct call_event *ctx)
{
	if (handed_over)
		on_call(ctx->syscall, call_kind(ctx->syscall));
	/* Other users of the tracepoint still get the event. */
	return 1;
}
