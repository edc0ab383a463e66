/*
 * The objects that the watch's three threads share.
 *
 *	probes -> watchdog -> sampler -> analyst -> sink
 *
 * Every message takes that whole path, in order. So the watchdog can make a thread or an episode,
 * and the analyst can free it on the last message about it, with no count of references. Each field
 * belongs to one stage, unless it is atomic or said to be under the roster lock.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "act/action.h"
#include "base/clock.h"
#include "base/priority.h"
#include "probe/reading.h"
#include "stall/evidence.h"
#include "stall/spin.h"

enum {
	ACTION_COUNT = 3
};

/* A loop, as far as the watchdog needs to know it. All under the roster lock. */
struct crew {
	GPtrArray *threads; /* spares included */
	struct thread *owner; /* the last to join, other than a spare */
	uint64_t handed_ns; /* when it did */
	bool shared; /* its threads take turns */
	void *actions[ACTION_COUNT]; /* each action's state for the loop, or NULL */
};

/* A thread that has a slot. */
struct thread {
	struct probe_thread *slot;
	uint32_t index;
	pid_t pid;
	pid_t tid;
	pid_t own_tid;

	/* Under the roster lock. */
	struct crew *crew;
	bool spare; /* as it joined its crew */
	struct alarm alarm;
	bool raised;

	/* From the analyst. */
	struct process *_Atomic process;
	_Atomic uint64_t
		ignore_before_ns; /* iterations that begin earlier are no stalls; may be NEVER */
	atomic_bool undecided; /* as in struct alarm */

	/* From the sampler, in answer to the watchdog's questions. */
	atomic_bool asked;
	_Atomic uint64_t ask_after_ns;
	_Atomic uint64_t events_seen_ns;
	_Atomic uint64_t spin_since_ns; /* 0 while it does not spin */
	struct probe_spent spin_spent; /* at that time */

	/* The watchdog's. */
	GList link;
	struct episode *span;
	struct episode *spin;
	uint64_t closed_start_ns; /* of the last iteration whose end the probes have reported */
	uint64_t iterations; /* when the load was last judged */

	/* The sampler's. */
	struct spin_watch {
		struct spin_detector detector;
		struct spin_detector hint; /* the same, on the ready list alone */
		struct slot_reading last; /* at the last look */
		bool found;
		uint64_t iterations;
		uint64_t awake_ns;
		uint64_t first_ns; /* the first look since the thread last slept */
	} spin_watch;

	/* The analyst's. */
	struct watched_loop *loop;
	bool stack_follows; /* it is joining its loop before the stack of its wait is unwound */
	struct probe_counts harvested;
	uint64_t counted_up_to; /* later iterations are its next loop's */
};

/* Has the thread's iterations count again from `since_ns` on, if none did. */
static inline void thread_unmute(struct thread *thread, uint64_t since_ns)
{
	if (thread->ignore_before_ns == NEVER)
		thread->ignore_before_ns = since_ns;
}

enum episode_kind {
	EPISODE_ITERATION,
	EPISODE_TURN, /* events wait, and none of the threads that take turns has come for them */
	EPISODE_SPIN,
};

/* A stretch of one thread's time that is a stall, or may become one. */
struct episode {
	struct thread *thread;
	enum episode_kind kind;
	uint64_t threshold_ns;
	uint64_t start_ns;
	struct probe_spent start_spent;
	atomic_bool over;
	atomic_bool dismissed; /* the analyst wants to hear no more of it */

	/* The watchdog's. Set once, before the message that makes them matter to the others. */
	uint64_t id;
	uint64_t flagged_ns;
	uint64_t progress_ns; /* the duration at which the next open record is due */
	uint64_t seen_ns; /* when it was last seen to last */
	uint64_t missed_ns; /* when it was first seen not to, without word from the probes */

	struct sampling *sampling; /* the sampler's */
	/* From the sampler, for a spin. */
	char *resource;
	bool unproven; /* its descriptor would look the same if it were being served */
	struct report *report; /* the analyst's */
};

static inline bool episode_lasts(const struct episode *episode)
{
	if (episode->kind == EPISODE_ITERATION)
		return slot_start_ns(episode->thread->slot) == episode->start_ns;
	return !episode->over;
}

void episode_free(struct episode *episode);
/* The episode up to the moment of a reading. */
struct measure episode_measure(const struct episode *episode, const struct slot_reading *reading);
