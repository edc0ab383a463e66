/* Samples of the thread that holds the lock which a stalled one waits for. */
#include "probe/peek.h"
#include "watch/sampling.h"

/* Finds a thread of the loop's process by the number that the process itself knows it by. */
static bool find_sibling(struct sampler *sampler, const struct sampling *sampling, pid_t own_tid,
			 struct probe_snapshot *found)
{
	const struct thread *thread = sampling->episode->thread;
	pid_t tid = thread->tid == thread->own_tid ? own_tid : 0;

	if (own_tid == (pid_t)sampling->holder.who.own_tid) {
		tid = sampling->holder.who.tid;
	} else if (!tid) {
		g_autoptr(GArray) all = inspect_threads(sampler->probe, thread->pid);

		for (unsigned int i = 0; i < all->len; i++) {
			const struct probe_peer *peer =
				&g_array_index(all, struct probe_snapshot, i).self;

			if ((pid_t)peer->own_tid == own_tid)
				tid = peer->tid;
		}
	}
	return !inspect_thread(sampler->probe, tid, -1, found) &&
	       (pid_t)found->self.pid == thread->pid;
}

void holder_follow(struct sampler *sampler, struct sampling *sampling, pid_t own_tid,
		   struct sample *sample)
{
	struct episode *episode = sampling->episode;
	struct probe_snapshot snapshot;
	struct message *message;

	if (!own_tid || !find_sibling(sampler, sampling, own_tid, &snapshot))
		return timer_stop(&sampling->holder);
	if (snapshot.self.tid != sampling->holder.who.tid)
		timer_stop(&sampling->holder);
	sample->blocker = sampling->holder.who = snapshot.self;
	if (snapshot.state == PROBE_RUNNING)
		return timer_start(sampler, &sampling->holder, 4 * sampling->interval_ns);

	message = sample_new(MESSAGE_BLOCKER, episode);
	if (peek_capture(sampler->probe, &snapshot, &message->sample->capture))
		sample_add_runtime(episode, &message->sample->capture);
	if (message->sample->capture.stack && peek_still(sampler->probe, &snapshot))
		sampling_send(sampler, sampling, message);
	else
		message_free(message);
}
