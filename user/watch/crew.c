/* Which threads run each loop. */
#include "base/clock.h"
#include "watch/judge.h"
#include "watch/loops.h"
#include "watch/reports.h"

/* A new instance can have a closed one's address, if one was made since that was last waited on. */
static bool may_be_closed(struct analyst *analyst, const struct watched_loop *loop)
{
	struct probe_target target = {};

	probe_target_get(analyst->probe, loop->process->pid, &target);
	for (unsigned int i = 0; i < loop->crew.threads->len; i++) {
		const struct probe_thread *slot =
			((struct thread *)loop->crew.threads->pdata[i])->slot;

		if (slot->wait.kind && slot->wait.file == loop->wait.file &&
		    (slot->entered_ns > target.created_ns || slot->clock.state == PROBE_IDLE))
			return false;
	}
	return !loop->presumed;
}

/* Threads of a loop that was not closed after all join again at their next wait. */
static void disband(struct analyst *analyst, struct watched_loop *loop)
{
	for (unsigned int left = loop->crew.threads->len; left; left--) {
		struct thread *thread = loop->crew.threads->pdata[left - 1];

		loop_leave(analyst, thread);
		judge_ask_for_stacks(thread);
	}
}

static struct watched_loop *loop_find(struct analyst *analyst, const struct thread *thread,
				      uint64_t instance)
{
	const GPtrArray *loops = thread->process->loops;

	for (unsigned int i = 0; instance && i < loops->len; i++) {
		struct watched_loop *loop = loops->pdata[i];

		if (probe_wait_instance(&loop->wait) != instance)
			continue;
		if (thread->slot->spare || !may_be_closed(analyst, loop))
			return loop;
		disband(analyst, loop);
		break;
	}
	return NULL;
}

static void decide_sharing(struct watched_loop *loop, struct thread *thread,
			   const struct wait_facts *first)
{
	struct crew *crew = &loop->crew;

	crew->shared |=
		probe_wait_instance(&first->wait) &&
		(crew->threads->len - loop->spares > 2 || wait_is_shared(first->stack, loop->comm));
	SLOT_SET(thread->slot->shared, crew->shared);
}

/* A second thread may have been handed the loop for good. turns.c sees whether they alternate. */
static void crew_add(struct watched_loop *loop, struct thread *thread,
		     const struct wait_facts *first)
{
	struct crew *crew = &loop->crew;

	g_ptr_array_add(crew->threads, thread);
	thread->crew = crew;
	thread->spare = thread->slot->spare;
	if (thread->spare) {
		loop->spares++;
		return;
	}
	if (crew->owner)
		SLOT_SET(crew->owner->slot->shared, true);
	decide_sharing(loop, thread, first);
	crew->owner = thread;
	crew->handed_ns = thread->slot->entered_ns;
}

void loop_join(struct analyst *analyst, struct thread *thread, const struct wait_facts *first,
	       const GArray *files, bool found_asleep)
{
	struct watched_loop *loop = loop_find(analyst, thread, probe_wait_instance(&first->wait));

	if (!loop)
		loop = loop_new(analyst, thread, first);
	else if (first->stack && !loop->crew.shared)
		loop_set_wait(loop, first);
	loop->found_asleep |= found_asleep;
	thread->loop = loop;
	pthread_mutex_lock(&analyst->watchdog->roster_lock);
	crew_add(loop, thread, first);
	pthread_mutex_unlock(&analyst->watchdog->roster_lock);
	watchdog_kick(analyst->watchdog);
	if (files)
		loop_learn_files(analyst, loop, thread, files);
}

void loop_learn_stack(struct analyst *analyst, struct thread *thread,
		      const struct wait_facts *first)
{
	struct watched_loop *loop = thread->loop;

	if (!first->stack || (loop->wait_stack && loop->crew.shared))
		return;
	loop_set_wait(loop, first);
	pthread_mutex_lock(&analyst->watchdog->roster_lock);
	decide_sharing(loop, thread, first);
	pthread_mutex_unlock(&analyst->watchdog->roster_lock);
	loop_update_actions(loop);
}

static void crew_remove(struct watched_loop *loop, struct thread *thread)
{
	struct crew *crew = &loop->crew;

	alarm_clear(thread);
	thread->crew = NULL;
	g_ptr_array_remove(crew->threads, thread);
	loop->spares -= thread->spare;
	if (crew->owner != thread)
		return;
	crew->owner = NULL;
	for (unsigned int i = 0; i < crew->threads->len; i++)
		if (!((struct thread *)crew->threads->pdata[i])->spare)
			crew->owner = crew->threads->pdata[i];
	/* The loop has been handed back. */
	if (crew->owner && !crew->shared) {
		crew->owner->ignore_before_ns = clock_now_ns();
		SLOT_SET(crew->owner->slot->shared, false);
	}
}

void loop_leave(struct analyst *analyst, struct thread *thread)
{
	struct watched_loop *loop = thread->loop;

	if (!loop)
		return;
	reports_dismiss(analyst, thread, NULL);
	loop_is_reported(analyst, loop);
	loop_harvest(loop);
	thread->loop = NULL;
	thread_unmute(thread, 0);
	pthread_mutex_lock(&analyst->watchdog->roster_lock);
	crew_remove(loop, thread);
	pthread_mutex_unlock(&analyst->watchdog->roster_lock);
	if (!loop->crew.threads->len)
		loop_end(analyst, loop);
}
