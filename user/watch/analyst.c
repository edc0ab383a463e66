#include "watch/analyst.h"

#include "base/clock.h"
#include "watch/judge.h"
#include "watch/loops.h"
#include "watch/orphans.h"
#include "watch/reports.h"

#define TICK_PERIOD_NS NS_PER_S
#define STALLED_TICK_PERIOD_NS (100 * NS_PER_MS)

uint64_t wall_time_ns(uint64_t monotonic_ns)
{
	return clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - monotonic_ns);
}

void analyst_write(struct analyst *analyst, const struct record *record)
{
	g_mutex_lock(&analyst->sink_lock);
	if (analyst->sink)
		analyst->sink->write(analyst->sink, record);
	g_mutex_unlock(&analyst->sink_lock);
}

static void write_start(struct analyst *analyst)
{
	g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
	struct start start = {
		.version = LOOPWATCH_VERSION,
		.host = g_get_host_name(),
		.time_ns = wall_time_ns(analyst->attached_ns),
		.threshold_ns = analyst->config->rules[0].threshold_ns,
	};

	for (GList *link = analyst->loops.head; link; link = link->next) {
		const struct watched_loop *loop = link->data;

		if (loop->id) {
			start.loops++;
			g_hash_table_add(processes, loop->process);
		}
	}
	start.processes = g_hash_table_size(processes);
	analyst_write(analyst, &(struct record){ .type = RECORD_START, .start = &start });
}

void analyst_begin(struct analyst *analyst)
{
	if (analyst->started)
		return;
	write_start(analyst);
	for (GList *link = analyst->loops.head; link; link = link->next)
		if (((struct watched_loop *)link->data)->id)
			loop_write(analyst, link->data);

	g_mutex_lock(&analyst->sink_lock);
	analyst->started = true;
	g_cond_broadcast(&analyst->has_started);
	g_mutex_unlock(&analyst->sink_lock);
}

static void on_ready(struct analyst *analyst)
{
	uint64_t now_ns = clock_now_ns();

	ACTIONS_CALL(analyst->actions.open, started);
	analyst_begin(analyst);
	analyst->orphans_ns = orphans_find(analyst, now_ns);
}

static void on_gone(struct analyst *analyst, struct thread *thread)
{
	loop_leave(analyst, thread);
	process_put(&analyst->processes, thread->process);
	/* At the end the probes still use the slots of live threads. */
	if (!analyst->watchdog->stopping)
		probe_slot_release(analyst->probe, thread->index);
	g_free(thread);
}

static void on_stop(struct analyst *analyst)
{
	analyst_begin(analyst);
	orphans_clear(analyst);
	/* Loops are left only if the sampler is stuck, with the word of their end behind it. */
	reports_give_up(analyst);
	for (GList *link = analyst->loops.head; link; link = link->next) {
		struct watched_loop *loop = link->data;

		loop_harvest(loop);
		if (loop->id)
			ledger_close(analyst, loop);
	}
	ledger_write_summary(analyst);
}

static void handle(struct analyst *analyst, const struct message *message)
{
	switch (message->type) {
	case MESSAGE_READY:
		return on_ready(analyst);
	case MESSAGE_STOP:
		return on_stop(analyst);
	case MESSAGE_CANDIDATE:
		return roll_consider(analyst->roll, message->pid);
	case MESSAGE_KEY:
		return judge_key(analyst, message);
	case MESSAGE_GONE:
		return on_gone(analyst, message->thread);
	default:
		return report_handle(analyst, message);
	}
}

static bool acts_on_its_own(const struct watch_config *config)
{
	for (unsigned int i = 0; i < config->rule_count; i++)
		if (config->rules[i].steer || config->rules[i].kill_after_ns)
			return true;
	return false;
}

static uint64_t tick_actions(struct analyst *analyst, uint64_t now_ns)
{
	uint64_t period_ns = analyst->reports.length ? STALLED_TICK_PERIOD_NS : TICK_PERIOD_NS;

	if (!analyst->reports.length && !acts_on_its_own(analyst->config))
		return NEVER;
	if (now_ns >= analyst->ticked_ns + period_ns) {
		ACTIONS_CALL(analyst->actions.open, tick, now_ns);
		analyst->ticked_ns = now_ns;
	}
	return analyst->ticked_ns + period_ns;
}

/* Returns when there is more to do. */
static uint64_t do_what_is_due(struct analyst *analyst)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t ledger_ns, roll_ns, tick_ns;

	if (!analyst->started)
		return NEVER;
	if (now_ns >= analyst->refresh_ns)
		analyst->refresh_ns = loops_refresh(analyst, now_ns);
	if (now_ns >= analyst->orphans_ns)
		analyst->orphans_ns = orphans_check(analyst, now_ns);
	ledger_ns = ledger_write_due(analyst, now_ns);
	roll_ns = roll_update(analyst->roll, now_ns);
	tick_ns = tick_actions(analyst, now_ns);
	return MIN(MIN(analyst->refresh_ns, analyst->orphans_ns),
		   MIN(ledger_ns, MIN(roll_ns, tick_ns)));
}

void *analyst_run(void *arg)
{
	struct analyst *analyst = arg;
	struct pollfd fds[] = { { .fd = analyst->in.fd, .events = POLLIN },
				{ .fd = roll_exits_fd(analyst->roll), .events = POLLIN } };
	bool stopped = false;

	priority_raise(PRIORITY_ANALYST);
	while (!stopped) {
		struct message *message;
		GQueue messages;

		poll_until(fds, G_N_ELEMENTS(fds), do_what_is_due(analyst));
		if (fds[1].revents)
			roll_notice_exits(analyst->roll);
		messages = mailbox_collect(&analyst->in);
		while ((message = message_pop(&messages))) {
			if (!stopped)
				handle(analyst, message);
			stopped |= message->type == MESSAGE_STOP;
			analyst->in.samples -= message->sample != NULL;
			message_free(message);
		}
	}
	return NULL;
}
