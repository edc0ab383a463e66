/* Samples of a thread that runs, which the kernel takes on a timer. */
#include "base/clock.h"
#include "probe/inspect.h"
#include "watch/sampling.h"

/* An interpreter that is read this long after a sample may be somewhere else altogether. */
#define LATE_NS (500 * NS_PER_US)

void timer_stop(struct sampled_thread *thread)
{
	perf_close(thread->perf);
	*thread = (struct sampled_thread){};
}

void timer_start(struct sampler *sampler, struct sampled_thread *thread, uint64_t period_ns)
{
	struct probe_snapshot snapshot;

	if (thread->perf)
		return perf_keep_going(thread->perf, period_ns);
	if (thread->refused || inspect_thread(sampler->probe, thread->who.tid, 0, &snapshot))
		return;
	thread->who = snapshot.self;
	thread->tls = snapshot.regs.tls;
	thread->refused = perf_open(thread->who.tid, period_ns, &thread->perf);
}

static struct message *timer_next(struct sampler *sampler, struct sampling *sampling,
				  struct sampled_thread *thread, uint64_t end_ns)
{
	struct episode *episode = sampling->episode;
	struct capture capture = { .tid = thread->who.tid,
				   .own_tid = thread->who.own_tid,
				   .tls = thread->tls };
	struct slot_reading reading;
	uint64_t asked_ns, read_ns;
	struct perf_sample taken;
	struct message *message;

	if (!thread->perf || !perf_next(thread->perf, &taken, &capture))
		return NULL;
	message = sample_new(thread == &sampling->self ? MESSAGE_SAMPLE : MESSAGE_BLOCKER, episode);
	message->sample->capture = capture;
	reading = slot_read(episode->thread->slot);
	reading.now_ns = taken.time_ns + probe_clock_offset_ns(sampler->probe);
	/* A sample from after the iteration shows the next one's code. */
	if (reading.now_ns > end_ns) {
		message_free(message);
		return NULL;
	}
	asked_ns = clock_now_ns();
	sample_add_runtime(episode, &message->sample->capture);
	read_ns = clock_now_ns();
	message->sample->capture.late = read_ns > reading.now_ns + LATE_NS;
	message->sample->scene =
		(struct scene){ .state = PROBE_RUNNING, .in_kernel = capture.in_kernel };
	/* A call such as fork keeps its process's memory from being read for as long as it runs. */
	message->sample->ns = MAX(taken.period_ns, capture.in_kernel ? read_ns - asked_ns : 0);
	message->measure = episode_measure(episode, &reading);
	return message;
}

void sampling_drain(struct sampler *sampler, struct sampling *sampling, uint64_t end_ns)
{
	struct episode *episode = sampling->episode;
	struct message *message;

	for (;;) {
		uint64_t until_ns = end_ns == NEVER ? clock_now_ns() : end_ns;

		if (end_ns == NEVER && !episode_lasts(episode))
			return;
		message = timer_next(sampler, sampling, &sampling->self, until_ns);
		if (!message)
			break;
		sampling_send(sampler, sampling, message);
	}
	while ((message = timer_next(sampler, sampling, &sampling->holder, end_ns))) {
		if (slot_read(episode->thread->slot).state == PROBE_BLOCKED &&
		    episode_lasts(episode))
			sampling_send(sampler, sampling, message);
		else
			message_free(message);
	}
}
