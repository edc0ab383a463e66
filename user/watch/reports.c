#include "watch/reports.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "probe/peek.h"
#include "stall/doubt.h"
#include "watch/judge.h"
#include "watch/loops.h"

#define DOUBT_NS NS_PER_S

struct report {
	GList link;
	struct episode *episode;
	struct evidence *evidence;
	uint64_t time_ns;
	struct waiting waiting;
	bool has_waiting;

	struct measure certain; /* how far it is known to have been a stall */
	struct measure due; /* of an open record that has not been written yet, else zero */
	bool progressed; /* that record is not its first */
	bool written;
	struct doubt doubt;
	uint64_t judged_sp;
};

static bool is_ignored(const struct rule *rule, const struct stack *stack)
{
	for (char **pattern = rule->ignore; stack && pattern && *pattern; pattern++)
		for (unsigned int i = 0; i < stack->depth; i++)
			if (stack->frames[i].function &&
			    !fnmatch(*pattern, stack->frames[i].function, 0))
				return true;
	return false;
}

static struct stall describe(struct report *report, enum stall_state state,
			     const struct measure *measure)
{
	const struct episode *episode = report->episode;
	const struct thread *thread = episode->thread;
	const struct watched_loop *loop = thread->loop;
	struct stall stall = {
		.id = episode->id,
		.state = state,
		.loop = loop->id,
		.pid = thread->pid,
		.tid = thread->tid,
		.comm = loop->comm,
		.time_ns = report->time_ns,
		.start_ns = episode->start_ns,
		.flagged_ns = episode->flagged_ns,
		.before_attach = loop->presumed && episode->start_ns < loop->found_ns,
		.spare = thread->slot->spare,
		.cause = episode->kind == EPISODE_SPIN ? CAUSE_SPIN : CAUSE_UNKNOWN,
		.waiting = report->has_waiting ? &report->waiting : NULL,
	};

	evidence_conclude(report->evidence, measure, &stall);
	if (stall.cause == CAUSE_SPIN)
		stall.resource = episode->resource;
	else if (stall.cause == CAUSE_THROTTLED)
		stall.resource = thread->process->origin.cpu_cgroup;
	return stall;
}

static void write_stall(struct analyst *analyst, struct report *report, enum stall_state state,
			const struct measure *measure)
{
	struct watched_loop *loop = report->episode->thread->loop;
	struct process *process = loop->process;
	struct stall stall;
	bool ignored;

	/* It may have been moved to the cgroup that throttles it. */
	if (measure->spent.ns[PROBE_THROTTLED] &&
	    !process_notice_end(&analyst->processes, process)) {
		origin_clear(&process->origin);
		origin_read(process->pid, &process->origin);
	}
	stall = describe(report, state, measure);
	/* An open record promises a last one. */
	ignored = !report->written && is_ignored(process->rule, stall.stack);
	if (state != STALL_OPEN) {
		loop->account.stalls += !ignored;
		loop->account.ignored += ignored;
		if (report->episode->kind != EPISODE_SPIN && !stall.spare)
			account_add_long(&loop->account, &stall);
	}
	if (ignored)
		return;

	analyst_begin(analyst);
	ACTIONS_CALL(loop->crew.actions, describe, &stall);
	analyst_write(analyst, &(struct record){ .type = RECORD_STALL, .stall = &stall });
	ACTIONS_CALL(loop->crew.actions, written, &stall);
	report->written = true;
}

/* Whether the episode can be a stall at all. */
static bool counts(const struct episode *episode)
{
	const struct thread *thread = episode->thread;

	return thread->loop && !episode->dismissed &&
	       episode->start_ns >= thread->ignore_before_ns &&
	       (episode->kind != EPISODE_ITERATION || !thread->slot->shared);
}

static void finish(struct analyst *analyst, struct report *report, enum stall_state state,
		   const struct measure *measure)
{
	struct episode *episode = report->episode;
	struct watched_loop *loop = episode->thread->loop;

	if (episode->dismissed)
		return;
	if (report->written || (measure->duration_ns > episode->threshold_ns && counts(episode) &&
				loop_is_reported(analyst, loop)))
		write_stall(analyst, report, state, measure);
	episode->dismissed = true;
}

static void dismiss(struct analyst *analyst, struct report *report, const struct measure *until)
{
	if (!until || until->duration_ns < report->certain.duration_ns / 2)
		until = &report->certain;
	finish(analyst, report, STALL_ENDED, until);
	watchdog_kick(analyst->watchdog);
}

void reports_dismiss(struct analyst *analyst, struct thread *thread, const struct measure *until)
{
	for (GList *link = analyst->reports.head; link; link = link->next) {
		struct report *report = link->data;

		if (report->episode->thread == thread)
			dismiss(analyst, report, until);
	}
}

void reports_give_up(struct analyst *analyst)
{
	for (GList *link = analyst->reports.head; link; link = link->next) {
		struct report *report = link->data;

		finish(analyst, report, STALL_UNFINISHED, &report->certain);
	}
}

/* An open record waits a while for a sample that does not cast doubt on it. */
static void write_if_due(struct analyst *analyst, struct report *report)
{
	bool overdue = report->progressed ||
		       (report->doubt.doubted && report->due.duration_ns >= DOUBT_NS);
	struct thread *thread = report->episode->thread;

	if (!report->due.duration_ns || report->doubt.outside ||
	    !(report->doubt.vouched || overdue) || !loop_is_reported(analyst, thread->loop))
		return;
	if (report->due.duration_ns > report->certain.duration_ns)
		report->certain = report->due;
	write_stall(analyst, report, STALL_OPEN, &report->certain);
	report->due = (struct measure){};
}

static const struct probe_peer *blocker_of(struct analyst *analyst, struct report *report,
					   const struct sample *sample, enum cause cause)
{
	const struct probe_file *file = &sample->scene.file;

	if (cause == CAUSE_GC)
		return NULL;
	if (cause == CAUSE_CHILD)
		return &sample->child;
	if (cause != CAUSE_PIPE || file->type != PROBE_FILE_PIPE)
		return &sample->blocker;
	return process_pipe_peer(analyst->probe, report->episode->thread->process, file);
}

static enum whereabouts whereabouts(struct report *report, const struct sample *sample,
				    const struct stack *stack)
{
	const struct episode *episode = report->episode;
	struct wait_facts own = loop_wait_facts(episode->thread->loop);

	if (episode->kind == EPISODE_SPIN)
		return episode->unproven ? doubt_spin(&report->doubt, &sample->scene, stack) :
					   LOOP_INSIDE;
	if (episode->kind == EPISODE_TURN)
		return stack_is_parked(stack) ? LOOP_LEFT : LOOP_INSIDE;
	if (episode->thread->slot->spare)
		return LOOP_INSIDE;
	return doubt_iteration(&own, &sample->scene, stack, sample->blocker.pid);
}

static void testify(struct analyst *analyst, struct report *report, const struct sample *sample,
		    struct stack *stack)
{
	struct reason reason = cause_of(&sample->scene, stack);
	struct testimony testimony = {
		.state = sample->scene.state,
		.ns = sample->ns,
		.reason = reason,
		.stack = stack,
		.resource = reason.cause == CAUSE_CHILD ? NULL : sample->resource,
		.blocker = blocker_of(analyst, report, sample, reason.cause),
	};

	evidence_add(report->evidence, &testimony);
}

static void on_sample(struct analyst *analyst, struct report *report, const struct message *message)
{
	const struct sample *sample = message->sample;
	struct thread *thread = message->thread;
	enum whereabouts where;
	struct stack *stack;

	if (sample->wait.kind && sample->wait.sp != report->judged_sp && !thread->slot->spare &&
	    sample->capture.stack) {
		report->judged_sp = sample->wait.sp;
		judge_sampled_wait(analyst, report->episode, sample);
		if (report->episode->dismissed)
			return;
	}
	stack = process_unwind(thread->process, &sample->capture, SPACE_LINES);
	where = whereabouts(report, sample, stack);
	if (where != LOOP_LEFT)
		testify(analyst, report, sample, stack);
	stack_unref(stack);

	if (doubt_weigh(&report->doubt, where))
		report->certain = message->measure;
	if (doubt_is_settled(&report->doubt))
		dismiss(analyst, report, NULL);
	else
		write_if_due(analyst, report);
}

static void on_blocker(struct report *report, const struct capture *capture, bool at_release)
{
	struct stack *stack =
		process_unwind(report->episode->thread->process, capture, SPACE_LINES);

	if (stack)
		evidence_add_blocker_stack(report->evidence, capture->tid, stack, at_release);
	stack_unref(stack);
}

static void on_waker(struct report *report, const struct probe_waker_event *event)
{
	struct capture capture;

	capture_from_copy(&event->stack, event->waker.tid, event->waker.own_tid, &capture);
	on_blocker(report, &capture, true);
	capture_clear(&capture);
}

static void on_waiting(struct report *report, const struct waiting *waiting)
{
	report->has_waiting = true;
	report->waiting.ready = MAX(report->waiting.ready, waiting->ready);
	if (waiting->queued > report->waiting.queued) {
		report->waiting.queued = waiting->queued;
		report->waiting.port = waiting->port;
	}
}

static void on_flag(struct analyst *analyst, struct report *report, const struct message *message)
{
	struct thread *thread = message->thread;

	if (message->loop_closed) {
		/* If another instance has taken its number, the thread's next wait shows that. */
		judge_ask_for_stacks(thread);
		report->certain = report->written ? report->certain : (struct measure){};
		return dismiss(analyst, report, NULL);
	}
	report->due = message->measure;
	report->progressed = message->type == MESSAGE_PROGRESS;
	write_if_due(analyst, report);
	/* Sampling a loop that is not reported would only cost its process time. */
	if (!thread->loop->id && loop_is_confirmed(thread->loop) &&
	    !loop_is_reported(analyst, thread->loop)) {
		thread->ignore_before_ns = NEVER;
		dismiss(analyst, report, NULL);
	}
}

static void on_end(struct analyst *analyst, struct report *report, const struct message *message)
{
	bool returned = message->outcome == PROBE_RETURNED;

	if (!report->written &&
	    doubt_remains(&report->doubt, returned && !report->episode->unproven))
		return;
	if (message->outcome != PROBE_ABANDONED)
		finish(analyst, report, returned ? STALL_ENDED : STALL_UNFINISHED,
		       &message->measure);
	else if (report->written)
		dismiss(analyst, report, NULL);
}

static struct report *report_new(struct analyst *analyst, struct episode *episode)
{
	struct report *report = g_new0(struct report, 1);
	struct watched_loop *loop = episode->thread->loop;

	report->link.data = report;
	report->episode = episode;
	report->evidence = evidence_new();
	report->time_ns = wall_time_ns(episode->start_ns);
	g_queue_push_tail_link(&analyst->reports, &report->link);
	if (loop) {
		process_notice_end(&analyst->processes, loop->process);
		loop->has_stalled = true;
		if (!loop->id)
			loop_refresh(analyst, loop);
	}
	return report;
}

static void report_free(struct analyst *analyst, struct report *report)
{
	g_queue_unlink(&analyst->reports, &report->link);
	evidence_free(report->evidence);
	episode_free(report->episode);
	g_free(report);
}

static void dispatch(struct analyst *analyst, struct report *report, const struct message *message)
{
	switch (message->type) {
	case MESSAGE_SAMPLE:
		return on_sample(analyst, report, message);
	case MESSAGE_EXTEND:
		return evidence_extend(report->evidence, report->doubt.outside ? 0 : message->ns);
	case MESSAGE_BLOCKER:
		return on_blocker(report, &message->sample->capture, false);
	case MESSAGE_WAKER:
		return on_waker(report, g_bytes_get_data(message->event, NULL));
	case MESSAGE_WAITING:
		return on_waiting(report, &message->waiting);
	case MESSAGE_END:
		return on_end(analyst, report, message);
	default:
		return on_flag(analyst, report, message);
	}
}

void report_handle(struct analyst *analyst, const struct message *message)
{
	struct episode *episode = message->episode;

	if (!episode->report)
		episode->report = report_new(analyst, episode);
	if (counts(episode))
		dispatch(analyst, episode->report, message);
	else if (!episode->dismissed)
		dismiss(analyst, episode->report, NULL);
	if (message->type == MESSAGE_END)
		report_free(analyst, episode->report);
}
