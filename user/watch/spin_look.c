/* The sampler's looks at the descriptors of a loop that does not sleep. */
#include "base/clock.h"
#include "probe/peek.h"
#include "watch/sampler.h"

/* Looking takes no more than these fractions of the time, however many descriptors there are. */
#define BUSY_DUTY 100
#define SUSPECT_DUTY 10

#define READY_LIST_ATTEMPTS 8
#define SPIN_PERIOD_NS (10 * NS_PER_MS)
#define BUSY_PERIOD_NS (250 * NS_PER_MS)
/* An iteration that does nothing is shorter than this. */
#define SPIN_ITERATION_NS (500 * NS_PER_US)

/* Whether the thread has turned fast on its CPU between two looks. */
static bool has_burned(const struct spin_watch *watch, const struct slot_reading *now,
		       uint64_t iterations)
{
	uint64_t running_ns = now->now_ns - watch->last.now_ns;

	for (int state = 0; state < PROBE_OFF_STATES; state++)
		running_ns -= MIN(running_ns, now->spent.ns[state] - watch->last.spent.ns[state]);
	return (iterations - watch->iterations) * SPIN_ITERATION_NS > running_ns &&
	       now->spent.ns[PROBE_BLOCKED] - watch->last.spent.ns[PROBE_BLOCKED] <= running_ns;
}

/* A busy server's ready list changes all the time, which spares it the listing of all its files. */
static bool is_worth_listing(struct probe *probe, struct thread *thread, uint64_t now_ns)
{
	struct spin_watch *watch = &thread->spin_watch;

	/* A wait holds the list while it goes through it, and a spinning loop does little else. */
	for (int attempt = 0; attempt < READY_LIST_ATTEMPTS && !watch->detector.agreed; attempt++) {
		g_autoptr(GArray) ready = loop_ready_files(probe, thread);

		if (!ready)
			return true;
		if (ready->len)
			return spin_observe(&watch->hint, ready, now_ns) != SPIN_NONE &&
			       watch->hint.agreed > 1;
	}
	return watch->detector.agreed;
}

static enum spin_verdict look_for_spin(struct probe *probe, struct thread *thread,
				       const struct slot_reading *reading)
{
	struct probe_wait wait = thread->slot->wait;
	g_autoptr(GArray) poll_set = peek_poll_set(probe, thread->tid, &wait);
	g_autoptr(GArray) files = NULL;

	if (wait.kind == PROBE_IO_URING || !is_worth_listing(probe, thread, reading->now_ns))
		return SPIN_NONE;
	files = watched_files(probe, thread->pid, thread->tid, &wait, poll_set);
	return spin_observe(&thread->spin_watch.detector, files, reading->now_ns);
}

void spin_look(struct probe *probe, struct thread *thread)
{
	struct spin_watch *watch = &thread->spin_watch;
	struct slot_reading reading = slot_read(thread->slot);
	uint64_t iterations = thread->slot->counts.iterations,
		 awake_ns = slot_awake_ns(thread->slot);
	enum spin_verdict verdict;
	uint64_t pause_ns;

	if (!watch->first_ns || awake_ns != watch->awake_ns)
		*watch = (struct spin_watch){ .awake_ns = awake_ns, .first_ns = reading.now_ns };
	else if (!thread->spin_since_ns &&
		 (watch->found || !has_burned(watch, &reading, iterations)))
		watch->detector.agreed = 0;
	verdict = look_for_spin(probe, thread, &reading);
	watch->found = verdict == SPIN_FOUND;
	watch->last = reading;
	watch->iterations = iterations;

	if (verdict != SPIN_FOUND) {
		thread->spin_since_ns = 0;
		if (watch->detector.agreed == 1)
			thread->spin_spent = reading.spent;
	} else if (!thread->spin_since_ns) {
		/* Stuck at the first look, it has most likely been since it last slept. */
		bool since_waking =
			watch->detector.since_ns == watch->first_ns &&
			watch->first_ns < awake_ns + 2 * thread->slot->target.threshold_ns;

		thread->spin_since_ns = since_waking ? awake_ns : watch->detector.since_ns;
	}
	pause_ns = MIN((reading.now_ns - watch->first_ns) / (verdict == SPIN_FOUND ? 32 : 2),
		       verdict == SPIN_SUSPECTED ? 0 : BUSY_PERIOD_NS);
	thread->ask_after_ns =
		reading.now_ns + MAX(MAX(pause_ns, SPIN_PERIOD_NS),
				     (clock_now_ns() - reading.now_ns) *
					     (verdict == SPIN_NONE ? BUSY_DUTY : SUSPECT_DUTY));
}
