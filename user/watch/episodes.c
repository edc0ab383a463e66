#include "watch/episodes.h"

#include "base/clock.h"
#include "watch/actions.h"

#define RAISE_PERIOD_NS (4 * NS_PER_MS)
/* How long the probes' word of an iteration's end may trail the change in its slot. */
#define END_GRACE_NS (5 * NS_PER_MS)
/* A shorter iteration may be a hiccup of the machine, and the spin goes on around it. */
#define SPIN_BREAK_NS (250 * NS_PER_MS)

static uint64_t next_stall_id(void)
{
	static _Atomic uint64_t last_id;

	return ++last_id;
}

struct episode *episode_new(struct thread *thread, enum episode_kind kind, uint64_t start_ns,
			    const struct probe_spent *start_spent)
{
	struct episode *episode = g_new0(struct episode, 1);

	episode->thread = thread;
	episode->kind = kind;
	episode->threshold_ns = thread->slot->target.threshold_ns;
	episode->start_ns = episode->seen_ns = start_ns;
	episode->start_spent = *start_spent;
	return episode;
}

struct episode *episode_arm(struct watchdog *watchdog, struct thread *thread,
			    enum episode_kind kind, uint64_t start_ns,
			    const struct probe_spent *start_spent)
{
	struct episode *episode = episode_new(thread, kind, start_ns, start_spent);

	mailbox_post(watchdog->out, message_new(MESSAGE_ARM, thread, episode));
	return episode;
}

/* After 1, 2, 4... seconds, and when the process is due to be ended. */
static uint64_t progress_after(const struct watchdog *watchdog, const struct episode *episode,
			       uint64_t duration_ns)
{
	uint64_t kill_ns = watchdog->rules[episode->thread->slot->target.rule].kill_after_ns;
	uint64_t next_ns = NS_PER_S;

	while (next_ns <= duration_ns)
		next_ns *= 2;
	return kill_ns > duration_ns ? MIN(next_ns, kill_ns) : next_ns;
}

uint64_t episode_follow(struct watchdog *watchdog, struct episode *episode)
{
	struct slot_reading reading = slot_read(episode->thread->slot);
	struct measure measure = episode_measure(episode, &reading);
	bool first = !episode->flagged_ns;
	uint64_t next_ns = NEVER;

	if (!episode_lasts(episode))
		return reading.now_ns;
	episode->seen_ns = reading.now_ns;
	if (episode->dismissed) {
		if (episode->kind != EPISODE_SPIN)
			alarm_clear(episode->thread);
		return NEVER;
	}
	if (measure.duration_ns <= episode->threshold_ns)
		return episode->start_ns + episode->threshold_ns + 1;

	if (first) {
		episode->id = next_stall_id();
		episode->flagged_ns = reading.now_ns;
	}
	if (episode->kind != EPISODE_SPIN && alarm_raise(episode, &measure))
		next_ns = reading.now_ns + MIN(RAISE_PERIOD_NS, watchdog->period_ns);
	if (measure.duration_ns >= episode->progress_ns) {
		struct message *message = message_new(first ? MESSAGE_FLAG : MESSAGE_PROGRESS,
						      episode->thread, episode);

		message->measure = measure;
		mailbox_post(watchdog->out, message);
		episode->progress_ns = progress_after(watchdog, episode, measure.duration_ns);
	}
	return MIN(next_ns, episode->start_ns + episode->progress_ns);
}

void episode_end(struct watchdog *watchdog, struct episode **episode, const struct measure *measure,
		 enum probe_outcome outcome)
{
	struct episode *ended = g_steal_pointer(episode);
	struct message *message = message_new(MESSAGE_END, ended->thread, ended);

	ended->over = true;
	if (episode == &ended->thread->span)
		alarm_clear(ended->thread);
	if (!ended->id && measure->duration_ns > ended->threshold_ns)
		ended->id = next_stall_id();
	message->measure = *measure;
	message->outcome = outcome;
	mailbox_post(watchdog->out, message);
}

void episode_end_at(struct watchdog *watchdog, struct episode **episode, uint64_t end_ns,
		    enum probe_outcome outcome)
{
	struct slot_reading reading;
	struct measure measure;

	if (!*episode)
		return;
	reading = slot_read((*episode)->thread->slot);
	reading.now_ns = MAX(end_ns, (*episode)->start_ns);
	measure = episode_measure(*episode, &reading);
	episode_end(watchdog, episode, &measure, outcome);
}

/* The probes report the end of a long iteration, and say nothing of one that ended in time. */
static uint64_t iteration_missed(struct watchdog *watchdog, struct thread *thread, uint64_t now_ns)
{
	struct episode *episode = thread->span;
	uint64_t limit_ns = episode->start_ns + episode->threshold_ns;
	uint64_t entered_ns = SLOT_GET(thread->slot->entered_ns);
	bool in_time =
		now_ns <= limit_ns || (entered_ns > episode->start_ns && entered_ns <= limit_ns);

	alarm_clear(thread);
	episode->missed_ns = episode->missed_ns ?: now_ns;
	if (!in_time && now_ns < episode->missed_ns + END_GRACE_NS)
		return now_ns + END_GRACE_NS / 10;
	episode_end_at(watchdog, &thread->span, episode->seen_ns, PROBE_ABANDONED);
	return now_ns;
}

uint64_t iteration_watch(struct watchdog *watchdog, struct thread *thread, uint64_t now_ns)
{
	uint64_t start_ns = slot_start_ns(thread->slot), arm_ns;
	struct slot_reading reading;

	if (thread->span && !episode_lasts(thread->span))
		return iteration_missed(watchdog, thread, now_ns);
	if (thread->span)
		return episode_follow(watchdog, thread->span);
	if (!start_ns || start_ns == thread->closed_start_ns || start_ns < thread->ignore_before_ns)
		return NEVER;

	arm_ns = start_ns + thread->slot->target.threshold_ns / PROBE_ARM_DIVISOR;
	if (now_ns < arm_ns)
		return arm_ns;
	reading = slot_read(thread->slot);
	if (reading.start_ns != start_ns)
		return now_ns;
	thread->span =
		episode_arm(watchdog, thread, EPISODE_ITERATION, start_ns, &reading.start_spent);
	return episode_follow(watchdog, thread->span);
}

/* The sampler looks at the descriptors of a loop that has not slept for a while. */
uint64_t spin_watch(struct watchdog *watchdog, struct thread *thread, uint64_t now_ns)
{
	const struct probe_thread *slot = thread->slot;
	bool awake = slot_start_ns(slot) && thread->crew && !slot->spare && !slot->shared;
	uint64_t since_ns = thread->spin_since_ns, awake_ns = slot_awake_ns(slot);
	bool spins = awake && since_ns && since_ns >= awake_ns;

	/* A loop that has stopped turning has a stall of another kind. */
	if (spins && thread->raised && !thread->alarm.starved &&
	    thread->alarm.duration_ns > SPIN_BREAK_NS) {
		episode_end_at(watchdog, &thread->spin, thread->span->start_ns, PROBE_RETURNED);
		thread->spin_since_ns = 0;
		return NEVER;
	}
	if (thread->spin && (!spins || since_ns != thread->spin->start_ns))
		episode_end_at(watchdog, &thread->spin,
			       SLOT_GET(slot->clock.state) == PROBE_IDLE ? slot->clock.since_ns :
									   now_ns,
			       PROBE_RETURNED);
	if (spins && !thread->spin)
		thread->spin =
			episode_arm(watchdog, thread, EPISODE_SPIN, since_ns, &thread->spin_spent);

	if (awake && now_ns > awake_ns + slot->target.threshold_ns && !thread->span &&
	    now_ns >= thread->ask_after_ns && SLOT_GET(slot->entered_ns) > watchdog->scanned_ns &&
	    !atomic_exchange(&thread->asked, true))
		mailbox_post(watchdog->out, message_new(MESSAGE_ASK_SPIN, thread, NULL));
	return thread->spin ? episode_follow(watchdog, thread->spin) : NEVER;
}
