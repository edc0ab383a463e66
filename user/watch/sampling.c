#include "watch/sampling.h"

#include <unistd.h>

#include "base/clock.h"
#include "watch/process.h"
#include "watch/subject.h"

#define MAX_SAMPLES_IN_FLIGHT 512
#define MAX_INTERVAL_NS (100 * NS_PER_MS)
/* All episodes together are sampled no more often than this. */
#define SHARED_INTERVAL_NS (250 * NS_PER_US)
/* A sample stands for at most this many intervals outside its own block. */
#define MAX_INTERVALS 6

static uint64_t interval_at(const struct sampler *sampler, const struct episode *episode,
			    uint64_t now_ns)
{
	uint64_t shortest_ns = CLAMP(episode->threshold_ns / 8, SHARED_INTERVAL_NS, NS_PER_MS);
	uint64_t backed_off_ns = MIN((now_ns - episode->start_ns) / 32, MAX_INTERVAL_NS);

	return MAX(MAX(shortest_ns, backed_off_ns), sampler->samplings.length * SHARED_INTERVAL_NS);
}

void sampling_begin(struct sampler *sampler, struct episode *episode)
{
	struct sampling *sampling = g_new0(struct sampling, 1);

	sampling->link.data = sampling;
	sampling->episode = episode;
	sampling->self.who.tid = episode->thread->tid;
	sampling->last =
		(struct slot_reading){ .now_ns = episode->start_ns, .spent = episode->start_spent };
	episode->sampling = sampling;
	g_queue_push_tail_link(&sampler->samplings, &sampling->link);
	sampling_tick(sampler, sampling);
}

void sampling_end(struct sampler *sampler, struct sampling *sampling)
{
	struct message *message;

	while ((message = message_pop(&sampling->held)))
		message_free(message);
	timer_stop(&sampling->self);
	timer_stop(&sampling->holder);
	g_queue_unlink(&sampler->samplings, &sampling->link);
	sampling->episode->sampling = NULL;
	g_free(sampling);
}

void sampling_send(struct sampler *sampler, struct sampling *sampling, struct message *message)
{
	if (!sampling->flagged) {
		g_queue_push_tail_link(&sampling->held, &message->link);
		return;
	}
	if (message->sample && sampler->out->samples++ >= MAX_SAMPLES_IN_FLIGHT &&
	    message->sample->capture.stack) {
		capture_clear(&message->sample->capture);
		sampler->lost_samples++;
	}
	mailbox_post(sampler->out, message);
}

struct message *sample_new(enum message_type type, struct episode *episode)
{
	struct message *message = message_new(type, episode->thread, episode);

	message->sample = g_new0(struct sample, 1);
	return message;
}

void sample_add_runtime(struct episode *episode, struct capture *capture)
{
	if (episode_lasts(episode))
		process_capture(episode->thread->process, capture);
	if (!episode_lasts(episode))
		g_clear_pointer(&capture->runtime, g_bytes_unref);
}

static bool has_not_run(const struct thread *thread, const struct slot_reading *reading)
{
	return slot_read(thread->slot).since_ns == reading->since_ns;
}

/*
 * Samples a thread that is off its CPU. If its memory cannot be copied before it runs again, there
 * is a sample only if `insist`, and that has no stack.
 */
static struct message *sample_off_cpu(struct sampler *sampler, struct sampling *sampling,
				      const struct slot_reading *reading, bool insist)
{
	struct episode *episode = sampling->episode;
	struct probe_snapshot snapshot;
	struct subject subject = {};
	struct message *message;
	struct sample *sample;

	if (inspect_thread(sampler->probe, episode->thread->tid, -1, &snapshot) ||
	    !has_not_run(episode->thread, reading))
		return NULL;
	message = sample_new(MESSAGE_SAMPLE, episode);
	sample = message->sample;
	if (memory_lock_is_free((struct memory_lock){ sampler->probe, snapshot.mm })) {
		if (reading->state == PROBE_BLOCKED)
			subject = subject_peek(sampler->probe, &snapshot);
		peek_capture(sampler->probe, &snapshot, &sample->capture);
	}
	if (sample->capture.stack && has_not_run(episode->thread, reading)) {
		sample_add_runtime(episode, &sample->capture);
		sample->capture.late = !has_not_run(episode->thread, reading);
	} else if (insist && !snapshot.wait.kind) {
		capture_clear(&sample->capture);
		subject_clear(&subject);
	} else {
		subject_clear(&subject);
		message_free(message);
		return NULL;
	}

	sample->scene = (struct scene){ .state = reading->state,
					.frozen = snapshot.state == PROBE_STOPPED };
	if (reading->state == PROBE_BLOCKED) {
		subject_describe(sampler->probe, episode, &snapshot, &subject, sample);
		holder_follow(sampler, sampling, sample->capture.lock_holder ?: subject.lock_owner,
			      sample);
	} else if (reading->state == PROBE_RUNQUEUE && (pid_t)snapshot.hog.pid != getpid() &&
		   snapshot.hog.tid != snapshot.self.tid) {
		sample->blocker = snapshot.hog;
		sample->scene.crowded_out = (pid_t)snapshot.hog.pid != episode->thread->pid;
	}
	subject_clear(&subject);
	return message;
}

/* Lets the last sample off the CPU stand for the time that its state has added since. */
static void extend(struct sampler *sampler, struct sampling *sampling,
		   const struct measure *measure, uint64_t at_most_ns)
{
	enum probe_state state = sampling->block_state;
	int64_t owed_ns = measure->spent.ns[state] - sampling->covered.ns[state];
	struct message *message;

	if (!sampling->block_since_ns || owed_ns <= 0)
		return;
	message = message_new(MESSAGE_EXTEND, sampling->episode->thread, sampling->episode);
	message->ns = MIN((uint64_t)owed_ns, at_most_ns);
	sampling->covered.ns[state] += message->ns;
	sampling_send(sampler, sampling, message);
}

static bool in_same_block(const struct sampling *sampling, const struct slot_reading *reading)
{
	return reading->since_ns == sampling->block_since_ns &&
	       reading->state == sampling->block_state;
}

/* The last block is over: it is known to have lasted until the last tick. */
static void close_block(struct sampler *sampler, struct sampling *sampling)
{
	struct measure measure = episode_measure(sampling->episode, &sampling->last);

	if (in_same_block(sampling, &sampling->last))
		extend(sampler, sampling, &measure, NEVER);
}

static void tick_off_cpu(struct sampler *sampler, struct sampling *sampling,
			 const struct slot_reading *reading)
{
	struct measure measure = episode_measure(sampling->episode, reading);
	uint64_t owed_ns = measure.spent.ns[reading->state] - sampling->covered.ns[reading->state];
	uint64_t most_ns =
		reading->now_ns - reading->since_ns + MAX_INTERVALS * sampling->interval_ns;
	bool same = in_same_block(sampling, reading);
	unsigned int ticks = same ? ++sampling->block_ticks : 0;
	struct message *message;

	/* Within one block the stack cannot change, but who holds things up can. */
	if (ticks & (ticks - 1) || (int64_t)owed_ns <= 0)
		return;
	/* Often it is the sampler itself that has just displaced the thread. */
	if (reading->state == PROBE_RUNQUEUE && owed_ns < sampling->interval_ns / 2)
		return;
	message = sample_off_cpu(sampler, sampling, reading,
				 owed_ns >= MAX_INTERVALS * sampling->interval_ns);
	if (!message)
		return;
	/* The block's earlier sample is better than one that its end has spoilt. */
	if (same && (message->sample->capture.late || !message->sample->capture.stack))
		return message_free(message);

	sampling->covered.ns[reading->state] += owed_ns;
	sampling->block_state = reading->state;
	sampling->block_since_ns = reading->since_ns;
	sampling->block_ticks = ticks;
	message->sample->ns = MIN(owed_ns, most_ns);
	message->measure = measure;
	sampling_send(sampler, sampling, message);
}

static bool has_run_since(const struct slot_reading *before, const struct slot_reading *now)
{
	return now->state == PROBE_RUNNING || now->since_ns > before->now_ns;
}

void sampling_tick(struct sampler *sampler, struct sampling *sampling)
{
	struct episode *episode = sampling->episode;
	struct slot_reading reading = slot_read(episode->thread->slot);
	bool first = !sampling->interval_ns;

	sampling->next_ns = NEVER;
	if (!episode_lasts(episode) || episode->dismissed) {
		if (episode->dismissed) {
			timer_stop(&sampling->self);
			timer_stop(&sampling->holder);
		}
		return;
	}
	sampling->interval_ns = interval_at(sampler, episode, reading.now_ns);
	sampling->next_ns = reading.now_ns + sampling->interval_ns;

	if (reading.state == PROBE_BLOCKED && thrift_note_block(&sampler->watchdog->thrift))
		watchdog_kick(sampler->watchdog);
	if (!in_same_block(sampling, &reading))
		close_block(sampler, sampling);
	if (reading.state < PROBE_OFF_STATES)
		tick_off_cpu(sampler, sampling, &reading);
	/* One long block needs no timer, which is the dearest part of sampling. */
	if (first ? reading.state > PROBE_STOPPED : has_run_since(&sampling->last, &reading))
		timer_start(sampler, &sampling->self, sampling->interval_ns);
	sampling->last = reading;
}

/* How long the last sample's block went on after the last tick, if the probes saw it end. */
static uint64_t rest_of_block(const struct sampling *sampling, const struct measure *measure)
{
	const struct probe_witnesses *seen = &measure->witnesses;

	if (seen->woken_ns - seen->block_ns != sampling->block_since_ns ||
	    seen->woken_ns < sampling->last.now_ns)
		return 0;
	return seen->woken_ns - sampling->last.now_ns;
}

void sampling_flush(struct sampler *sampler, struct sampling *sampling,
		    const struct measure *measure)
{
	struct message *message;

	sampling->flagged = true;
	while ((message = message_pop(&sampling->held)))
		sampling_send(sampler, sampling, message);
	close_block(sampler, sampling);
	extend(sampler, sampling, measure,
	       MAX(2 * sampling->interval_ns, rest_of_block(sampling, measure)));
}
