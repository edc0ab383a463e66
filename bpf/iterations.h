/* The beginning and the end of an iteration. */
#pragma once

#include "threads.h"

/* A moment in a thread's life. */
struct moment {
	__u64 ns;
	struct probe_spent spent;
};

/* For the running thread. The hook can be preempted, and then the clock moves under it. */
static __always_inline void moment_take(struct task_struct *task, struct probe_thread *thread,
					struct moment *now)
{
	volatile __u32 *sequence = &thread->clock.sequence;

	for (int attempt = 0; attempt < 2; attempt++) {
		__u32 before = *sequence;

		now->ns = now_ns();
		now->spent = thread->clock.spent;
		now->spent.ns[PROBE_RUNQUEUE] += stolen_ns(task) - thread->stolen_ns;
		barrier();
		if (before == *sequence)
			break;
	}
}

static __always_inline void ring_doorbell(void)
{
	if (watchdog_parked) {
		watchdog_parked = 0;
		send_event(PROBE_EVENT_DOORBELL, 0);
	}
}

static __always_inline void iteration_begin(struct probe_thread *thread, const struct moment *now)
{
	thread->start_spent = now->spent;
	thread->start_ns = now->ns;
	ring_doorbell();
}

static __always_inline void spent_in_iteration(struct probe_thread *thread,
					       const struct moment *now, struct probe_spent *out)
{
	for (int state = 0; state < PROBE_OFF_STATES; state++)
		out->ns[state] = now->spent.ns[state] - thread->start_spent.ns[state];
}

static __always_inline bool iteration_is_over(struct probe_thread *thread, __u64 now,
					      __u64 limit_ns)
{
	return thread->start_ns && thread->start_ns + limit_ns < now;
}

/* Tells user space that the iteration is over, if it was a long one. */
static __noinline void span_close(struct probe_thread *thread, __u32 slot, const struct moment *now,
				  enum probe_outcome outcome)
{
	struct probe_span_event *event;

	if (!iteration_is_over(thread, now->ns, thread->target.threshold_ns) || thread->shared ||
	    !thread->wait.kind)
		return;
	event = bpf_ringbuf_reserve(&events, sizeof(*event), 0);
	if (!event)
		return count_loss(PROBE_LOST_STALLS);

	event->head = (struct probe_event){ .type = PROBE_EVENT_SPAN, .slot = slot };
	event->start_ns = thread->start_ns;
	event->end_ns = now->ns;
	spent_in_iteration(thread, now, &event->spent);
	event->witnesses = thread->witnesses;
	event->outcome = outcome;
	bpf_ringbuf_submit(event, 0);
}

static __always_inline void iteration_end(struct slot slot, const struct moment *now,
					  enum probe_outcome outcome)
{
	struct probe_thread *thread = slot.at;
	struct probe_counts *counts = &thread->counts;
	__u64 length_ns = now->ns - thread->start_ns;
	struct probe_spent spent;
	__u32 bucket;

	if (!thread->start_ns || !thread->wait.kind)
		return;
	counts->iterations++;
	if (length_ns > thread->target.threshold_ns)
		return span_close(thread, slot.index, now, outcome);

	spent_in_iteration(thread, now, &spent);
	counts->busy_ns += length_ns;
	for (int state = 0; state < PROBE_OFF_STATES; state++)
		counts->off_cpu_ns += spent.ns[state];
	counts->throttled_ns += spent.ns[PROBE_THROTTLED];
	if (length_ns > counts->max_ns)
		counts->max_ns = length_ns;
	bucket = histogram_bucket(length_ns);
	barrier_var(bucket);
	if (bucket < HISTOGRAM_BUCKETS)
		counts->histogram[bucket]++;
}

/* The running task's registers and stack. Never from an interrupt, where this can deadlock. */
static __noinline void stack_copy(struct probe_stack *out)
{
	enum {
		PAGE_BYTES = 4096
	};
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 sp = user_regs(task)->sp;
	__u64 size = PAGE_BYTES - (sp & (PAGE_BYTES - 1));

	regs_copy(task, &out->regs);
	out->size = 0;
	if (bpf_probe_read_user(out->bytes, size, (void *)sp))
		return;
	for (int page = 1; page < PROBE_STACK_BYTES / PAGE_BYTES; page++) {
		if (bpf_probe_read_user(out->bytes + size, PAGE_BYTES, (void *)(sp + size)))
			break;
		size += PAGE_BYTES;
	}
	out->size = size;
}
