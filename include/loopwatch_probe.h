/*
 * What the probes keep for each thread, and the events that they send.
 *
 * Times are CLOCK_MONOTONIC and PIDs are numbers as loopwatch's own namespaces see them. Kernel
 * addresses serve as identities only.
 */
#pragma once

#include <linux/types.h>
#include <loopwatch_histogram.h>

#define PROBE_MAX_THREADS 4096
#define PROBE_MAX_PROCESSES 32768
#define PROBE_WAKEUP_BATCH 128
#define PROBE_KEYS 8
#define PROBE_COMM_BYTES 16
#define PROBE_SET_BYTES 512
#define PROBE_STACK_BYTES 32768
#define PROBE_NO_RULE 0xffff
#define PROBE_FOREVER (~0ULL)

/* An iteration is sampled once it has used this fraction of the threshold. */
#define PROBE_ARM_DIVISOR 5

struct probe_target {
	__u64 threshold_ns;
	__u64 image; /* differs after each fork and exec */
	__u64 created_ns; /* when it last made an epoll or io_uring instance */
	__u16 rule; /* PROBE_NO_RULE: offered to user space, and not taken */
	__u16 named;
	__u32 unused;
};
_Static_assert(sizeof(struct probe_target) == 32, "shared layout");

enum probe_state {
	/* Off the CPU with work in hand. Time in these states is kept. */
	PROBE_BLOCKED,
	PROBE_STOPPED,
	PROBE_RUNQUEUE,
	PROBE_THROTTLED,
	PROBE_OFF_STATES,
	PROBE_RUNNING = PROBE_OFF_STATES,
	PROBE_IDLE, /* asleep in the loop's own wait */
};

struct probe_spent {
	__u64 ns[PROBE_OFF_STATES];
};

/* Only the scheduler's hooks write this, and never two at once. */
struct probe_clock {
	__u32 sequence; /* odd while it changes */
	__u8 state;
	__u8 woken_state; /* PROBE_RUNQUEUE or PROBE_THROTTLED */
	__u16 unused;
	__u64 since_ns;
	__u64 woken_ns; /* when a sleeping thread was woken, until it runs; else 0 */
	struct probe_spent spent; /* over the thread's life, up to since_ns */
};

/* Whether it shows a thread asleep, with no wake-up seen. */
static inline _Bool probe_clock_sleeps(const struct probe_clock *clock)
{
	__u8 state = clock->state;

	return !clock->woken_ns &&
	       (state == PROBE_IDLE || state == PROBE_BLOCKED || state == PROBE_STOPPED);
}

struct probe_wakeup {
	__u64 ns;
	__u64 state; /* PROBE_RUNQUEUE or PROBE_THROTTLED */
};

/* Brings `spent`, a copy of the clock's, up to `now_ns`. */
static inline void probe_clock_advance(const struct probe_clock *clock, __u64 now_ns,
				       struct probe_spent *spent)
{
	__u64 since_ns = clock->since_ns, woken_ns = clock->woken_ns;
	__u64 until_ns = now_ns;

	if (woken_ns && woken_ns < now_ns) {
		until_ns = woken_ns;
		if (clock->woken_state == PROBE_THROTTLED)
			spent->ns[PROBE_THROTTLED] += now_ns - woken_ns;
		else
			spent->ns[PROBE_RUNQUEUE] += now_ns - woken_ns;
	}
	/* The verifier follows constant indices into the stack more readily than a variable. */
	for (int state = 0; state < PROBE_OFF_STATES; state++)
		spent->ns[state] +=
			clock->state == state && since_ns < until_ns ? until_ns - since_ns : 0;
}

enum probe_wait_kind {
	PROBE_NO_WAIT,
	PROBE_EPOLL,
	PROBE_POLL,
	PROBE_SELECT,
	PROBE_IO_URING
};

/* One call of a wait. */
struct probe_wait {
	__u64 sp;
	__u64 file; /* the instance, or the first descriptor of a poll or select */
	__u64 timeout_ns; /* PROBE_FOREVER for none, and where it is not known */
	__u64 set; /* the address of the pollfd array, or of select's read set */
	__u64 write_set;
	__s32 fd; /* the number of `file` */
	__u32 count; /* nfds */
	__u16 kind;
	__u16 syscall;
	__u32 unused;
};

enum probe_role {
	PROBE_NESTED, /* time inside an iteration, or in no loop at all */
	PROBE_OWN, /* ends an iteration */
	PROBE_LEAD, /* begins a new loop in place of the thread's present one */
};

/* A place where a thread waits. The probes guess its role, and user space may correct them. */
struct probe_key {
	__u64 sp;
	__u64 instance; /* 0 for poll and select */
	__u8 kind;
	__u8 role;
	__u8 announced;
	__u8 unused[5];
};

static inline __u64 probe_wait_instance(const struct probe_wait *wait)
{
	return wait->kind == PROBE_EPOLL || wait->kind == PROBE_IO_URING ? wait->file : 0;
}

static inline _Bool probe_key_matches(const struct probe_key *key, const struct probe_wait *wait)
{
	return key->sp == wait->sp && key->kind == wait->kind &&
	       key->instance == probe_wait_instance(wait);
}

/* Another task that had a part in a stall. */
struct probe_peer {
	__u32 pid; /* 0 if there is none, or none that loopwatch's namespace can see */
	__u32 tid;
	__u32 own_tid;
	__s32 syscall; /* that it was in, or -1 */
	char comm[PROBE_COMM_BYTES];
};

/* Who had a part in the iteration. Each is stale unless its time falls inside the iteration. */
struct probe_witnesses {
	__u64 woken_ns; /* the end of the longest block */
	__u64 block_ns; /* its length */
	__s64 block_syscall;
	struct probe_peer waker;
	__u64 forked_ns;
	struct probe_peer child;
	__u64 displaced_ns;
	struct probe_peer hog;
};

/* Lengths count only iterations within the threshold: user space decides about the others. */
struct probe_counts {
	__u64 iterations;
	__u64 busy_ns;
	__u64 off_cpu_ns;
	__u64 throttled_ns;
	__u64 max_ns;
	__u32 histogram[HISTOGRAM_BUCKETS]; /* wraps */
};

/* What each iteration touches comes first, to take up few cache lines. */
struct probe_thread {
	__u64 task; /* 0 once the slot has been given up */
	__u64 start_ns; /* of the iteration in progress, or 0 */
	__u64 awake_ns; /* the last wake-up from idleness */
	struct probe_clock clock;
	struct probe_spent start_spent;
	__u64 entered_ns; /* the last entry into the loop's own wait */
	__u64 stolen_ns; /* what the hypervisor had taken from its CPU when it last got one */
	struct probe_wakeup
		found; /* one that no hook saw; stale unless later than clock.since_ns */
	__u64 run_delay_ns; /* the scheduler's counts when it last fell asleep */
	__u64 migrations;
	__u8 spare;
	__u8 gone;
	__u8 steady; /* `wait` needs no second look; user space clears it to ask for one */
	__u8 settled; /* set by user space: only its word replaces this loop while it is open */
	__u8 shared; /* set by user space: threads take turns, so long iterations mean nothing */
	__u8 unused[3];
	struct probe_wait wait; /* the last own wait; PROBE_NO_WAIT if the thread has no loop */
	struct probe_target target;
	struct probe_counts counts;

	__u64 deadline_ns; /* when the last own wait that could sleep was due to end, if `shared` */
	__u64 wait_ip;
	__u32 pid;
	__u32 tid;
	__u32 own_tid;
	__u32 next_victim;
	char comm[PROBE_COMM_BYTES]; /* when its loop began */
	__u64 anchor_file; /* set by user space: a poll loop lasts while anchor_fd is this file */
	__s64 anchor_fd;
	struct probe_key keys[PROBE_KEYS];
	__u64 announce_debt_ns; /* limits how fast new keys are announced */
	__u64 completions_start_ns; /* the iteration that `completions` belongs to */
	__u32 completions; /* the io_uring tail when this iteration first submitted */
	struct probe_witnesses witnesses;
} __attribute__((aligned(64)));
_Static_assert(sizeof(struct probe_thread) == 1152, "shared layout");

#define PROBE_REGS 32

struct probe_regs {
	__u64 pc;
	__u64 tls;
	__u64 dwarf[PROBE_REGS];
};

enum probe_loss {
	PROBE_LOST_STALLS,
	PROBE_LOST_THREADS,
	PROBE_LOST_PROCESSES,
	PROBE_LOSSES
};

enum probe_event_type {
	PROBE_EVENT_DOORBELL, /* a loop woke while the watchdog was parked */
	PROBE_EVENT_CANDIDATE, /* a process that is no target has waited; `slot` is its PID */
	PROBE_EVENT_THREAD, /* a slot has been taken */
	PROBE_EVENT_GONE, /* its thread has exited or execed */
	PROBE_EVENT_SPAN, /* struct probe_span_event */
	PROBE_EVENT_KEY, /* struct probe_key_event, and a struct probe_stack if there is room */
	PROBE_EVENT_WAKER, /* struct probe_waker_event */
};

struct probe_event {
	__u32 type;
	__u32 slot;
};

enum probe_outcome {
	PROBE_RETURNED, /* to the loop's own wait */
	PROBE_EXITED,
	PROBE_ABANDONED, /* the loop was closed or replaced at some point in the span */
};

/* The end of an iteration that was longer than the threshold. */
struct probe_span_event {
	struct probe_event head;
	__u64 start_ns;
	__u64 end_ns;
	struct probe_spent spent;
	struct probe_witnesses witnesses;
	__u32 outcome;
	__u32 unused;
};
_Static_assert(sizeof(struct probe_span_event) == 200, "shared layout");

struct probe_stack {
	struct probe_regs regs;
	__u64 size;
	__u8 bytes[PROBE_STACK_BYTES];
};

struct probe_key_event {
	struct probe_event head;
	struct probe_wait wait;
	__u64 start_ns; /* of the iteration in progress, or 0 */
	__u64 time_ns;
	__u64 iterations; /* the thread's count at that time */
	struct probe_spent spent; /* in the iteration so far */
	__u16 role; /* the probes' guess */
	__u16 asleep; /* the thread was found in the wait, and its set could not be read */
	__u32 set_size;
	__u8 set[PROBE_SET_BYTES];
};
_Static_assert(sizeof(struct probe_key_event) == 640, "shared layout");

/* Another thread of the process has released a futex that kept this one waiting long. */
struct probe_waker_event {
	struct probe_event head;
	struct probe_peer waker;
	struct probe_stack stack;
};
