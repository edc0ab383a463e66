/* Tells a loop's own wait from a nested one, until user space has looked at its stack. */
#pragma once

#include "calls.h"
#include "iterations.h"

/* A thread may announce ANNOUNCE_BURST keys at once, and then one per ANNOUNCE_COST_NS. */
#define ANNOUNCE_COST_NS 100000000ULL
#define ANNOUNCE_BURST 16

static __always_inline struct probe_key *key_find(struct probe_thread *thread,
						  const struct probe_wait *wait)
{
	for (int i = 0; i < PROBE_KEYS; i++)
		if (probe_key_matches(&thread->keys[i], wait))
			return &thread->keys[i];
	return NULL;
}

/* The first entry keeps the key that began the loop; the others are replaced in turn. */
static __always_inline struct probe_key *
key_add(struct probe_thread *thread, const struct probe_wait *wait, enum probe_role role)
{
	__u32 index = role == PROBE_LEAD ? 0 : 1 + thread->next_victim++ % (PROBE_KEYS - 1);
	struct probe_key *key;

	barrier_var(index);
	key = &thread->keys[index & (PROBE_KEYS - 1)];
	*key = (struct probe_key){
		.sp = wait->sp,
		.instance = probe_wait_instance(wait),
		.kind = wait->kind,
		.role = role == PROBE_LEAD ? PROBE_OWN : role,
	};
	return key;
}

static __always_inline bool loop_is_closed(struct task_struct *task, struct probe_thread *thread)
{
	struct probe_wait *own = &thread->wait;

	if (thread->anchor_file)
		return file_of(task, thread->anchor_fd) != thread->anchor_file;
	return own->fd >= 0 && file_of(task, own->fd) != own->file;
}

static __always_inline void loop_leave(struct slot slot, const struct moment *now)
{
	span_close(slot.at, slot.index, now, PROBE_ABANDONED);
	slot.at->start_ns = 0;
	slot.at->wait.kind = PROBE_NO_WAIT;
	slot.at->anchor_file = 0;
	slot.at->settled = false;
	slot.at->steady = false;
	slot.at->shared = false;
	__builtin_memset(slot.at->keys, 0, sizeof(slot.at->keys));
}

static __always_inline enum probe_role key_guess(struct task_struct *task,
						 struct probe_thread *thread,
						 const struct probe_wait *wait, bool could_lead,
						 __u64 now)
{
	struct probe_wait *own = &thread->wait;

	if (!own->kind || loop_is_closed(task, thread))
		return PROBE_LEAD;
	if (could_lead && wait->kind == own->kind && wait->file == own->file) {
		/* A quick look from deeper down, late in an iteration, is likely a callback's. */
		bool peek = !wait->timeout_ns && wait->sp < own->sp &&
			    iteration_is_over(thread, now,
					      thread->target.threshold_ns / PROBE_ARM_DIVISOR);

		return peek ? PROBE_NESTED : PROBE_OWN;
	}
	/* Programs poll while they start up, and libuv sets its instance up through io_uring. */
	if (wait->kind == PROBE_EPOLL && own->kind != PROBE_EPOLL && !thread->settled)
		return PROBE_LEAD;
	return PROBE_NESTED;
}

static __always_inline void key_event_fill(struct probe_key_event *event, struct slot slot,
					   const struct probe_wait *wait, const struct moment *now,
					   enum probe_role role)
{
	event->head = (struct probe_event){ .type = PROBE_EVENT_KEY, .slot = slot.index };
	event->wait = *wait;
	event->start_ns = slot.at->start_ns;
	event->time_ns = now->ns;
	event->iterations = slot.at->counts.iterations;
	spent_in_iteration(slot.at, now, &event->spent);
	event->role = role;
	event->asleep = false;
	event->set_size = 0;
}

static __always_inline void key_event_add_set(struct probe_key_event *event)
{
	__u64 count = event->wait.count;
	__u64 size = event->wait.kind == PROBE_POLL ? count * 8 : (count + 63) / 64 * 8;

	if (size > sizeof(event->set))
		size = sizeof(event->set);
	if (size && !bpf_probe_read_user(event->set, size, (void *)event->wait.set))
		event->set_size = size;
}

/* Without a stack, which user space takes itself if it finds the thread in that wait. */
static __always_inline bool key_announce_bare(struct slot slot, const struct probe_wait *wait,
					      const struct moment *now, enum probe_role role,
					      bool running)
{
	struct probe_key_event *event = bpf_ringbuf_reserve(&events, sizeof(*event), 0);

	if (!event)
		return false;
	key_event_fill(event, slot, wait, now, role);
	event->asleep = !running;
	if (running)
		key_event_add_set(event);
	bpf_ringbuf_submit(event, 0);
	return true;
}

/* For the running thread. A key that is not announced now is tried again at its next use. */
static __always_inline bool key_announce(struct slot slot, const struct probe_wait *wait,
					 const struct moment *now, enum probe_role role)
{
	__u64 *debt_ns = &slot.at->announce_debt_ns;
	struct {
		struct probe_key_event key;
		struct probe_stack stack;
	} *event = NULL;

	if (*debt_ns < now->ns)
		*debt_ns = now->ns;
	if (*debt_ns - now->ns < ANNOUNCE_BURST * ANNOUNCE_COST_NS && ring_has_room())
		event = bpf_ringbuf_reserve(&events, sizeof(*event), 0);
	if (!event)
		return role == PROBE_LEAD && key_announce_bare(slot, wait, now, role, true);

	*debt_ns += ANNOUNCE_COST_NS;
	key_event_fill(&event->key, slot, wait, now, role);
	key_event_add_set(&event->key);
	stack_copy(&event->stack);
	bpf_ringbuf_submit(event, 0);
	return true;
}

/*
 * Everything but the steady path, for the running thread: returns the role of a wait whose key is
 * new, not yet announced or due to lead. Global, so that the verifier walks it once.
 */
__noinline int key_consider(struct probe_wait *wait, struct moment *now, int could_lead)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct slot slot = slot_of(task);
	struct probe_key *key;
	enum probe_role role;

	if (!wait || !now || !slot.at)
		return PROBE_NESTED;
	key = key_find(slot.at, wait);
	role = key ? key->role : key_guess(task, slot.at, wait, could_lead, now->ns);
	if (slot.at->wait.kind ? loop_is_closed(task, slot.at) : role == PROBE_OWN)
		role = PROBE_LEAD;
	if (role == PROBE_LEAD) {
		if (!could_lead)
			return PROBE_NESTED;
		loop_leave(slot, now);
		bpf_get_current_comm(slot.at->comm, sizeof(slot.at->comm));
		key = NULL;
	}
	if (!key)
		key = key_add(slot.at, wait, role);
	if (!key->announced)
		key->announced = key_announce(slot, wait, now, role);
	return role;
}
