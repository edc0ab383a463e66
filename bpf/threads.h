/* Which processes are watched, and the slot of each thread of theirs that runs a loop. */
#pragma once

#include "arch.h"

/* Set before loading. */
const volatile __u32 own_pid;
const volatile bool offer_candidates; /* some rule selects by more than a PID */
const volatile struct probe_target everyone; /* the rule without selectors, if threshold_ns */

/* Learnt by PROBE_QUERY_CALIBRATE. */
__u64 own_pid_namespace;
__u32 own_pid_level;
int own_kernel_pid;
__s64 clock_offset_ns;

__u32 watchdog_parked;
__u64 losses[PROBE_LOSSES];

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PROBE_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct probe_target);
} targets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PROBE_MAX_THREADS);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct probe_thread);
} threads SEC(".maps");

/* Slots that user space has zeroed and handed back. */
struct {
	__uint(type, BPF_MAP_TYPE_STACK);
	__uint(max_entries, PROBE_MAX_THREADS);
	__type(value, __u32);
} free_slots SEC(".maps");

__u32 slots_ever_used;

/* A task's slot plus one. It goes with the task, so a reused PID starts afresh. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, __u32);
} task_slots SEC(".maps");

/* The slot last taken by a task whose number ends in the same bits. */
#define SLOT_HINTS (1 << 15)
__u16 slot_hints[SLOT_HINTS];

#define RING_BYTES (1 << 20)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_BYTES);
} events SEC(".maps");

/* A thread's slot, and its number. `at` is NULL for a thread that has none. */
struct slot {
	struct probe_thread *at;
	__u32 index;
};

static __always_inline __u64 now_ns(void)
{
	return bpf_ktime_get_ns() + clock_offset_ns;
}

/* All that the hypervisor has taken from the task's CPU. For the task that was a wait for a CPU. */
static __always_inline __u64 stolen_ns(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq->rq->prev_steal_time_rq))
		return 0;
	return task->se.cfs_rq->rq->prev_steal_time_rq;
}

static __always_inline void count_loss(enum probe_loss loss)
{
	__sync_fetch_and_add(&losses[loss], 1);
}

static __always_inline bool send_event(enum probe_event_type type, __u32 slot)
{
	struct probe_event event = { .type = type, .slot = slot };

	return !bpf_ringbuf_output(&events, &event, sizeof(event), 0);
}

/* Events that can be done without leave half of the ring to those that cannot. */
static __always_inline bool ring_has_room(void)
{
	return bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) < RING_BYTES / 2;
}

static __always_inline struct upid *upid_at(struct pid *pid, __u32 level)
{
	return (void *)ADDRESS_OF(pid, numbers) + level * bpf_core_type_size(struct upid);
}

/* A struct pid's number in loopwatch's namespace, or 0. */
static __noinline __u32 visible_number(__u64 address)
{
	struct pid *pid = (struct pid *)address;
	struct upid *upid = upid_at(pid, own_pid_level);

	if (own_pid_level && (BPF_CORE_READ(pid, level) < own_pid_level ||
			      (__u64)BPF_CORE_READ(upid, ns) != own_pid_namespace))
		return 0;
	return BPF_CORE_READ(upid, nr);
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
	return visible_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline __u32 task_pid(struct task_struct *task)
{
	return own_pid_level ? visible_pid(task) : (__u32)task->tgid;
}

static __always_inline __u32 task_tid(struct task_struct *task)
{
	return visible_number((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline __u32 task_own_tid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(upid, nr);
}

/* Takes a task that the verifier need not know to be one. */
static __noinline void peer_set(struct probe_peer *peer, struct task_struct *task, int syscall)
{
	peer->pid = visible_pid(task);
	peer->tid = task_tid(task);
	peer->own_tid = task_own_tid(task);
	peer->syscall = syscall;
	bpf_core_read(peer->comm, sizeof(peer->comm), &task->comm);
}

static __always_inline __u16 *slot_hint(struct task_struct *task)
{
	return &slot_hints[task->pid & (SLOT_HINTS - 1)];
}

static __always_inline struct slot slot_at(__u32 index)
{
	__u32 key = index;

	return (struct slot){ .at = bpf_map_lookup_elem(&threads, &key), .index = index };
}

static __always_inline struct slot slot_of(struct task_struct *task)
{
	/* Most tasks on the host have no storage at all, and are spared the call. */
	__u32 *number = task->bpf_storage ? bpf_task_storage_get(&task_slots, task, NULL, 0) : NULL;

	/* 0, for none, wraps to an index that the array does not have. */
	return number ? slot_at(*number - 1) : (struct slot){};
}

/* For the hooks that each iteration passes, where that call would be a quarter of the work. */
static __always_inline struct slot slot_of_often(struct task_struct *task)
{
	struct slot slot;

	if (!task->bpf_storage)
		return (struct slot){};
	slot = slot_at(*slot_hint(task));
	return slot.at && slot.at->task == (__u64)task ? slot : slot_of(task);
}

static __always_inline struct probe_target *target_add(__u32 pid, struct probe_target *target)
{
	struct probe_target *added;

	target->image = now_ns();
	bpf_map_update_elem(&targets, &pid, target, BPF_NOEXIST);
	added = bpf_map_lookup_elem(&targets, &pid);
	if (!added)
		count_loss(PROBE_LOST_PROCESSES);
	return added;
}

static __always_inline bool may_be_target(struct task_struct *task)
{
	__u32 pid = task_pid(task);

	return everyone.threshold_ns || offer_candidates || bpf_map_lookup_elem(&targets, &pid);
}

/* The rule for a process that has been seen to wait, or NULL if it is not watched. */
static __always_inline struct probe_target *target_of(struct task_struct *task)
{
	__u32 pid = task_pid(task);
	struct probe_target *target = bpf_map_lookup_elem(&targets, &pid);

	if (!target && pid && pid != own_pid && (everyone.threshold_ns || offer_candidates)) {
		struct probe_target fresh = {
			.threshold_ns = everyone.threshold_ns,
			.rule = everyone.threshold_ns ? everyone.rule : PROBE_NO_RULE,
		};

		target = target_add(pid, &fresh);
		if (target && offer_candidates)
			send_event(PROBE_EVENT_CANDIDATE, pid);
	}
	return target && target->rule != PROBE_NO_RULE ? target : NULL;
}

static __always_inline struct slot slot_take(struct task_struct *task, struct probe_target *target)
{
	struct slot slot = {};
	__u32 *number, index;

	number = bpf_task_storage_get(&task_slots, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!number)
		goto lost;
	if (bpf_map_pop_elem(&free_slots, &index))
		index = slots_ever_used < PROBE_MAX_THREADS ?
				__sync_fetch_and_add(&slots_ever_used, 1) :
				PROBE_MAX_THREADS;
	slot = slot_at(index);
	if (!slot.at)
		goto lost;

	slot.at->target = *target;
	slot.at->pid = task_pid(task);
	slot.at->tid = task_tid(task);
	slot.at->own_tid = task_own_tid(task);
	bpf_core_read(slot.at->comm, sizeof(slot.at->comm), &task->comm);
	slot.at->stolen_ns = stolen_ns(task);
	slot.at->clock.state = PROBE_RUNNING;
	if (send_event(PROBE_EVENT_THREAD, index)) {
		*number = index + 1;
		*slot_hint(task) = index;
		slot.at->task = address_as_number(task);
		return slot;
	}
	bpf_map_push_elem(&free_slots, &index, 0);
lost:
	/* Counted once per thread, which tries again at each wait. */
	if (!number || *number != ~0U)
		count_loss(PROBE_LOST_THREADS);
	if (number)
		*number = ~0U;
	return (struct slot){};
}
