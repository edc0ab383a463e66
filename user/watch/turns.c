/*
 * Loops whose threads take turns on one instance. A thread that is away from the wait may just be
 * parked, so such a loop is stalled only while nobody waits and there is something to wait for.
 */
#include "base/clock.h"
#include "watch/episodes.h"

#define LOOK_PERIOD_NS NS_PER_MS

struct turns {
	bool polled;
	bool has_episode;
	uint64_t left_ns; /* when the last thread left the wait */
	uint64_t entered_ns;
	struct thread *sleeper; /* the last to have slept in it */
	struct thread *runner; /* the last to have left it of those that want a CPU */
};

static struct turns turns_read(const struct crew *crew)
{
	struct turns turns = { .sleeper = crew->owner };

	for (unsigned int i = 0; i < crew->threads->len; i++) {
		struct thread *thread = crew->threads->pdata[i];
		struct slot_reading reading = slot_read(thread->slot);

		if (thread->slot->spare)
			continue;
		turns.polled |= reading.state == PROBE_IDLE;
		turns.has_episode |= thread->span != NULL;
		turns.left_ns = MAX(turns.left_ns, reading.start_ns);
		turns.entered_ns = MAX(turns.entered_ns, SLOT_GET(thread->slot->entered_ns));
		if (slot_awake_ns(thread->slot) > slot_awake_ns(turns.sleeper->slot))
			turns.sleeper = thread;
		if (reading.state >= PROBE_RUNQUEUE && reading.state <= PROBE_RUNNING &&
		    (!turns.runner || reading.start_ns > slot_start_ns(turns.runner->slot)))
			turns.runner = thread;
	}
	return turns;
}

static uint64_t turn_follow(struct watchdog *watchdog, struct thread *thread, uint64_t now_ns)
{
	struct episode *episode = thread->span;
	struct turns turns;
	uint64_t next_ns;

	if (!thread->crew || !thread->crew->owner || episode->kind != EPISODE_TURN) {
		episode_end_at(watchdog, &thread->span, episode->seen_ns, PROBE_ABANDONED);
		return now_ns;
	}
	turns = turns_read(thread->crew);
	if (turns.entered_ns > episode->start_ns || turns.polled) {
		episode_end_at(watchdog, &thread->span, turns.entered_ns, PROBE_RETURNED);
		return now_ns;
	}
	next_ns = episode_follow(watchdog, episode);
	return episode->dismissed ? NEVER : MIN(next_ns, now_ns + LOOK_PERIOD_NS);
}

/* The probes keep it only from when the thread is known to take turns. */
static uint64_t deadline_of(const struct thread *thread)
{
	return thread->slot->steady ? NEVER : thread->slot->deadline_ns;
}

static uint64_t turn_await(struct watchdog *watchdog, struct crew *crew, uint64_t now_ns)
{
	struct turns turns = turns_read(crew);
	struct thread *owner = crew->owner, *holder = turns.runner ?: turns.sleeper;
	uint64_t look_ns = turns.left_ns + owner->slot->target.threshold_ns / PROBE_ARM_DIVISOR;
	struct slot_reading reading;

	if (turns.polled || turns.has_episode || !turns.left_ns)
		return NEVER;
	if (now_ns < look_ns)
		return look_ns;
	if (owner->events_seen_ns <= turns.left_ns && now_ns < deadline_of(turns.sleeper)) {
		if (!atomic_exchange(&owner->asked, true))
			mailbox_post(watchdog->out, message_new(MESSAGE_ASK_EVENTS, owner, NULL));
		/* Less often as it drags on: the program may have stopped using the loop. */
		return now_ns + CLAMP((now_ns - turns.left_ns) / 64, LOOK_PERIOD_NS, NS_PER_S);
	}
	reading = slot_read(holder->slot);
	holder->span = episode_arm(watchdog, holder, EPISODE_TURN, reading.now_ns, &reading.spent);
	return now_ns + LOOK_PERIOD_NS;
}

/* A loop that was handed to another thread is shared once an earlier one takes a turn again. */
static void notice_sharing(struct crew *crew, const struct thread *thread)
{
	if (crew->shared || (SLOT_GET(thread->slot->entered_ns) <= crew->handed_ns &&
			     SLOT_GET(thread->slot->clock.state) != PROBE_IDLE))
		return;
	crew->shared = true;
	SLOT_SET(crew->owner->slot->shared, true);
}

uint64_t turn_watch(struct watchdog *watchdog, struct thread *thread, uint64_t now_ns)
{
	struct crew *crew = thread->crew;

	if (thread->span)
		return turn_follow(watchdog, thread, now_ns);
	if (!crew || !crew->owner)
		return NEVER;
	if (thread != crew->owner)
		notice_sharing(crew, thread);
	return thread == crew->owner && crew->shared ? turn_await(watchdog, crew, now_ns) : NEVER;
}
