#include "watch/sampler.h"

#include "base/clock.h"
#include "base/priority.h"
#include "watch/sampling.h"
#include "watch/subject.h"

/* Listing a process's descriptors takes no more than this fraction of the sampler's time. */
#define CENSUS_DUTY 10

#define CENSUS_PERIOD_NS (10 * NS_PER_MS)

GArray *loop_files(struct probe *probe, const struct thread *thread)
{
	struct probe_wait wait = thread->slot->wait;
	g_autoptr(GArray) poll_set = NULL;

	/* A select that has returned has its result in the sets: only their size is of use. */
	if (wait.kind == PROBE_SELECT && thread->slot->clock.state != PROBE_IDLE)
		poll_set = poll_set_below(wait.count);
	else
		poll_set = peek_poll_set(probe, thread->tid, &wait);
	return watched_files(probe, thread->pid, thread->tid, &wait, poll_set);
}

GArray *loop_ready_files(struct probe *probe, const struct thread *thread)
{
	struct probe_wait wait = thread->slot->wait;
	struct probe_snapshot snapshot;

	if (wait.kind != PROBE_EPOLL || inspect_thread(probe, thread->tid, wait.fd, &snapshot) ||
	    !snapshot.many_files)
		return NULL;
	return inspect_ready(probe, thread->tid, wait.fd);
}

/* Counts who is being held up. */
static void take_census(struct sampler *sampler, struct sampling *sampling)
{
	struct episode *episode = sampling->episode;
	uint64_t began_ns = clock_now_ns(), ended_ns;
	g_autoptr(GArray) files = NULL;
	struct message *message;

	if (began_ns < sampler->census_after_ns || began_ns < sampling->census_ns ||
	    episode->kind == EPISODE_SPIN || episode->dismissed)
		return;
	files = loop_ready_files(sampler->probe, episode->thread) ?:
			loop_files(sampler->probe, episode->thread);
	ended_ns = clock_now_ns();
	sampler->census_after_ns = began_ns + (ended_ns - began_ns) * CENSUS_DUTY;
	sampling->census_ns = ended_ns + MAX(CENSUS_PERIOD_NS, (ended_ns - episode->start_ns) / 16);
	if (!files->len || !episode_lasts(episode))
		return;
	message = message_new(MESSAGE_WAITING, episode->thread, episode);
	message->waiting = files_waiting(files);
	sampling_send(sampler, sampling, message);
}

static void answer_events(struct sampler *sampler, struct thread *thread)
{
	uint64_t now_ns = clock_now_ns();
	struct probe_snapshot snapshot;
	int fd = thread->slot->wait.fd;

	if (fd >= 0 && !inspect_thread(sampler->probe, thread->tid, fd, &snapshot) &&
	    snapshot.events_wait) {
		thread->events_seen_ns = now_ns;
		watchdog_kick(sampler->watchdog);
	}
}

static void on_arm(struct sampler *sampler, struct episode *episode)
{
	struct thread *thread = episode->thread;

	if (episode->kind == EPISODE_SPIN) {
		const struct probe_file *stuck = &thread->spin_watch.detector.stuck;

		episode->resource = file_name(sampler->probe, thread->tid, stuck);
		episode->unproven = stuck->type != PROBE_FILE_TCP && stuck->type != PROBE_FILE_PIPE;
	}
	sampling_begin(sampler, episode);
}

static void on_flag(struct sampler *sampler, struct message *message)
{
	struct episode *episode = message->episode;
	struct probe_snapshot snapshot;

	message->loop_closed =
		!inspect_thread(sampler->probe, episode->thread->tid, 0, &snapshot) &&
		snapshot.loop_closed && episode_lasts(episode);
	sampling_drain(sampler, episode->sampling, NEVER);
	sampling_flush(sampler, episode->sampling, &message->measure);
	take_census(sampler, episode->sampling);
}

/* Returns whether the analyst needs to hear of it. */
static bool on_end(struct sampler *sampler, struct message *message)
{
	struct episode *episode = message->episode;
	struct sampling *sampling = episode->sampling;

	if (sampling && episode->id) {
		sampling_drain(sampler, sampling, episode->start_ns + message->measure.duration_ns);
		sampling_flush(sampler, sampling, &message->measure);
	}
	if (sampling)
		sampling_end(sampler, sampling);
	if (episode->id)
		return true;
	episode_free(episode);
	return false;
}

static void handle(struct sampler *sampler, struct message *message)
{
	bool pass_on = false;

	switch (message->type) {
	case MESSAGE_ARM:
		on_arm(sampler, message->episode);
		break;
	case MESSAGE_ASK_EVENTS:
		answer_events(sampler, message->thread);
		message->thread->asked = false;
		break;
	case MESSAGE_ASK_SPIN:
		spin_look(sampler->probe, message->thread);
		message->thread->asked = false;
		break;
	case MESSAGE_WAKER:
		return sampling_send(sampler, message->episode->sampling, message);
	case MESSAGE_KEY:
		/* This wait may turn out to have ended the stall. */
		if (message->episode && message->episode->sampling->flagged)
			sampling_flush(sampler, message->episode->sampling, &message->measure);
		pass_on = true;
		break;
	case MESSAGE_END:
		pass_on = on_end(sampler, message);
		break;
	case MESSAGE_FLAG:
	case MESSAGE_PROGRESS:
		on_flag(sampler, message);
		/* fall through */
	default:
		pass_on = true;
	}
	if (pass_on)
		mailbox_post(sampler->out, message);
	else
		message_free(message);
}

static void poll_timer(GArray *fds, const struct sampled_thread *thread)
{
	if (thread->perf && !thread->exited) {
		struct pollfd fd = { .fd = perf_fd(thread->perf), .events = POLLIN };

		g_array_append_val(fds, fd);
	}
}

/* The timer of a thread that has exited stays ready for ever. */
static void notice_exit(struct sampler *sampler, int fd)
{
	for (GList *link = sampler->samplings.head; link; link = link->next) {
		struct sampling *sampling = link->data;
		struct sampled_thread *both[] = { &sampling->self, &sampling->holder };

		for (size_t i = 0; i < G_N_ELEMENTS(both); i++)
			both[i]->exited |= both[i]->perf && perf_fd(both[i]->perf) == fd;
	}
}

/* Does what is due for each episode, and sleeps until more is. */
static void sample_and_sleep(struct sampler *sampler, GArray *fds)
{
	struct pollfd mail = { .fd = sampler->in.fd, .events = POLLIN };
	uint64_t next_ns = NEVER;

	g_array_set_size(fds, 0);
	g_array_append_val(fds, mail);
	for (GList *link = sampler->samplings.head; link; link = link->next) {
		struct sampling *sampling = link->data;

		sampling_drain(sampler, sampling, NEVER);
		if (sampling->next_ns <= clock_now_ns()) {
			sampling_tick(sampler, sampling);
			if (sampling->flagged && sampling->next_ns != NEVER)
				take_census(sampler, sampling);
		}
		next_ns = MIN(next_ns, sampling->next_ns);
		if (episode_lasts(sampling->episode)) {
			poll_timer(fds, &sampling->self);
			poll_timer(fds, &sampling->holder);
		}
	}
	poll_until((struct pollfd *)(void *)fds->data, fds->len, next_ns);
	for (unsigned int i = 1; i < fds->len; i++)
		if (g_array_index(fds, struct pollfd, i).revents & ~POLLIN)
			notice_exit(sampler, g_array_index(fds, struct pollfd, i).fd);
}

void *sampler_run(void *arg)
{
	g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
	struct sampler *sampler = arg;
	bool stopped = false;

	priority_raise(PRIORITY_SAMPLER);
	while (!stopped) {
		struct message *message;
		GQueue messages;

		sample_and_sleep(sampler, fds);
		messages = mailbox_collect(&sampler->in);
		while ((message = message_pop(&messages))) {
			stopped = message->type == MESSAGE_STOP;
			handle(sampler, message);
		}
	}
	return NULL;
}
