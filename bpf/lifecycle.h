/* Follows watched processes through fork, exec and exit. */
#pragma once

#include "iterations.h"

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *ctx)
{
	struct task_struct *parent = (void *)ctx[0], *child = (void *)ctx[1];
	struct probe_target *target, inherited;
	struct slot slot;
	__u32 pid;

	if (child->tgid == parent->tgid)
		return 0;
	pid = task_pid(parent);
	target = bpf_map_lookup_elem(&targets, &pid);
	if (!target || target->rule == PROBE_NO_RULE)
		return 0;

	/* Left out, a child of the catch-all rule is offered to the others when it waits. */
	if (!everyone.threshold_ns || target->rule != everyone.rule) {
		inherited = *target;
		inherited.named = false;
		target_add(task_pid(child), &inherited);
	}
	slot = slot_of(parent);
	if (slot.at) {
		slot.at->witnesses.forked_ns = now_ns();
		peer_set(&slot.at->witnesses.child, child, -1);
	}
	return 0;
}

static __always_inline void slot_give_up(struct task_struct *task)
{
	struct slot slot = slot_of(task);
	struct moment now;

	if (!slot.at)
		return;
	moment_take(task, slot.at, &now);
	iteration_end(slot, &now, PROBE_EXITED);
	slot.at->start_ns = 0;
	slot.at->task = 0;
	bpf_task_storage_delete(&task_slots, task);
	/* The flag tells the watchdog if the ring has no room for the event. */
	if (!send_event(PROBE_EVENT_GONE, slot.index))
		slot.at->gone = true;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	__u32 pid = task_pid(task);
	struct probe_target *target = bpf_map_lookup_elem(&targets, &pid);

	if (!target)
		return 0;
	slot_give_up(task);
	if (target->rule == PROBE_NO_RULE)
		bpf_map_delete_elem(&targets, &pid);
	else
		target->image = now_ns();
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit_task(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	__u32 pid;

	slot_give_up(task);
	if (!task->signal->live.counter) {
		pid = task_pid(task);
		bpf_map_delete_elem(&targets, &pid);
	}
	return 0;
}
