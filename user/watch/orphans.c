#include "watch/orphans.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "probe/peek.h"
#include "probe/perf.h"
#include "watch/loops.h"

#define UNPOLLED_NS NS_PER_S
#define CHECK_PERIOD_NS (250 * NS_PER_MS)
#define SAMPLE_PATIENCE_NS (50 * NS_PER_MS)
#define MAX_THREADS_EXAMINED 256

struct orphan {
	struct process *process;
	struct probe_file instance;
	uint64_t ready_since_ns; /* 0 while no events wait */
	bool examined;
	bool settled;
};

/* The thread of a process that is most likely to be its orphan's loop. */
struct suspect {
	pid_t tid;
	int score;
	unsigned int rivals;
};

enum {
	SCORE_MAIN = 1,
	SCORE_BUSY = 2, /* it is not merely sleeping or waiting for a thread or a signal */
	SCORE_EVENT = 4, /* one of the instance's events is on its stack */
	SCORE_DRIVER = 8,
};

static bool capture_running(const struct probe_snapshot *snapshot, struct capture *capture)
{
	struct pollfd sampled = { .events = POLLIN };
	struct perf_sample sample;
	struct perf *perf;
	bool taken;

	*capture = (struct capture){ .tid = snapshot->self.tid,
				     .own_tid = snapshot->self.own_tid,
				     .tls = snapshot->regs.tls };
	if (perf_open(capture->tid, NS_PER_MS / 4, &perf))
		return false;
	sampled.fd = perf_fd(perf);
	poll_until(&sampled, 1, clock_now_ns() + SAMPLE_PATIENCE_NS);
	taken = perf_next(perf, &sample, capture);
	perf_close(perf);
	return taken;
}

static bool capture_now(struct probe *probe, const struct probe_snapshot *snapshot,
			struct capture *capture)
{
	if (snapshot->state != PROBE_RUNNING) {
		if (peek_capture(probe, snapshot, capture) && peek_still(probe, snapshot))
			return true;
		capture_clear(capture);
	}
	return capture_running(snapshot, capture);
}

static bool holds_an_event(const struct capture *capture, const GArray *files)
{
	size_t size;
	const void *stack = g_bytes_get_data(capture->stack, &size);
	unsigned int tried = 0;

	for_each_file(file, files) {
		struct epoll_event event = { .events = EPOLLIN, .data.u64 = file->data };

		if (file->data && tried++ < MAX_THREADS_EXAMINED &&
		    memmem(stack, size, &event, sizeof(event)))
			return true;
	}
	return false;
}

/* A thread that waits for no socket may be idle in a loop too small for the probes to count. */
static bool idles_in_a_wait(struct probe *probe, const struct probe_snapshot *snapshot)
{
	const struct probe_peer *self = &snapshot->self;
	g_autoptr(GArray) poll_set = NULL, files = NULL;

	if (!snapshot->wait.kind || snapshot->state == PROBE_RUNNING)
		return false;
	poll_set = peek_poll_set(probe, self->tid, &snapshot->wait);
	files = watched_files(probe, self->pid, self->tid, &snapshot->wait, poll_set);
	for_each_file(file, files)
		if (file_is_socket(file))
			return false;
	return files->len;
}

static bool is_busy(const struct probe_snapshot *snapshot, const struct stack *stack)
{
	int call = snapshot->self.syscall;

	return snapshot->state != PROBE_BLOCKED ||
	       (call != SYS_clock_nanosleep && call != SYS_rt_sigtimedwait &&
		call != SYS_rt_sigsuspend && !stack_is_parked(stack));
}

static int score(struct analyst *analyst, const struct orphan *orphan, const GArray *files,
		 const struct probe_snapshot *snapshot)
{
	int points = snapshot->self.tid == snapshot->self.pid ? SCORE_MAIN : 0;
	struct capture capture = {};
	struct stack *stack;

	if (!capture_now(analyst->probe, snapshot, &capture))
		return points;
	process_capture(orphan->process, &capture);
	stack = process_unwind(orphan->process, &capture, SPACE_FUNCTIONS);
	points += is_busy(snapshot, stack) * SCORE_BUSY +
		  holds_an_event(&capture, files) * SCORE_EVENT +
		  stack_has_driver(stack) * SCORE_DRIVER;
	stack_unref(stack);
	capture_clear(&capture);
	return points;
}

static bool runs_a_loop(const struct process *process, pid_t tid)
{
	for (unsigned int i = 0; i < process->loops->len; i++) {
		const GPtrArray *threads =
			((struct watched_loop *)process->loops->pdata[i])->crew.threads;

		for (unsigned int j = 0; j < threads->len; j++)
			if (((struct thread *)threads->pdata[j])->tid == tid)
				return true;
	}
	return false;
}

static struct suspect examine(struct analyst *analyst, const struct orphan *orphan)
{
	struct process *process = orphan->process;
	struct probe_wait wait = { .kind = PROBE_EPOLL, .file = orphan->instance.file };
	g_autoptr(GArray) files = watched_files(analyst->probe, process->pid, 0, &wait, NULL);
	g_autoptr(GArray) threads = NULL;
	struct suspect best = { .score = -1 };

	if (!rule_reports(process->rule, files_serve(files)))
		return best;
	space_prepare(process->space);
	threads = inspect_threads(analyst->probe, process->pid);
	for (unsigned int i = 0; i < MIN(threads->len, MAX_THREADS_EXAMINED); i++) {
		const struct probe_snapshot *snapshot =
			&g_array_index(threads, struct probe_snapshot, i);
		pid_t tid = snapshot->self.tid;
		int points;

		if (runs_a_loop(process, tid) || idles_in_a_wait(analyst->probe, snapshot))
			continue;
		points = score(analyst, orphan, files, snapshot);
		best.rivals += best.tid != 0;
		if (points > best.score) {
			best.tid = tid;
			best.score = points;
		}
	}
	return best;
}

/* Returns whether it is still an orphan. */
static bool check(struct analyst *analyst, struct orphan *orphan, uint64_t now_ns)
{
	struct process *process = orphan->process;
	struct probe_snapshot snapshot;
	struct suspect suspect;
	bool neglected;

	if (process_notice_end(&analyst->processes, process) ||
	    inspect_thread(analyst->probe, process->pid, orphan->instance.fd, &snapshot) ||
	    snapshot.file.file != orphan->instance.file ||
	    (snapshot.file.flags & PROBE_FILE_POLLED) ||
	    loops_have_instance(analyst, orphan->instance.file))
		return false;
	orphan->ready_since_ns = snapshot.events_wait ? orphan->ready_since_ns ?: now_ns : 0;
	neglected = orphan->ready_since_ns && now_ns >= orphan->ready_since_ns + UNPOLLED_NS;
	if (orphan->examined && !neglected)
		return true;

	orphan->examined = true;
	suspect = examine(analyst, orphan);
	if (suspect.score < SCORE_DRIVER && !neglected)
		return true;
	if (suspect.tid) {
		process->guessed = suspect.score < SCORE_DRIVER && suspect.rivals;
		inspect_presume_stalled(analyst->probe, suspect.tid, orphan->instance.fd,
					analyst->attached_ns);
		/* The process must outlast the probes' answer. */
		orphan->settled = true;
	}
	return orphan->settled;
}

static void orphan_free(struct analyst *analyst, struct orphan *orphan)
{
	process_put(&analyst->processes, orphan->process);
	g_free(orphan);
}

uint64_t orphans_check(struct analyst *analyst, uint64_t now_ns)
{
	for (unsigned int left = analyst->orphans.length; left; left--) {
		struct orphan *orphan = g_queue_pop_head(&analyst->orphans);

		if (!orphan->settled && check(analyst, orphan, now_ns))
			g_queue_push_tail(&analyst->orphans, orphan);
		else
			orphan_free(analyst, orphan);
	}
	if (!analyst->orphans.length)
		return NEVER;
	return now_ns + CLAMP((now_ns - analyst->attached_ns) / 32, CHECK_PERIOD_NS, UNPOLLED_NS);
}

uint64_t orphans_find(struct analyst *analyst, uint64_t now_ns)
{
	g_autoptr(GArray) instances = inspect_instances(analyst->probe);

	for_each_file(instance, instances) {
		struct probe_target target;
		struct orphan *orphan;

		if ((instance->flags & PROBE_FILE_POLLED) ||
		    loops_have_instance(analyst, instance->file) ||
		    probe_target_get(analyst->probe, instance->pid, &target))
			continue;
		orphan = g_new0(struct orphan, 1);
		orphan->instance = *instance;
		orphan->process =
			process_get(&analyst->processes, instance->pid, instance->pid, &target);
		g_queue_push_tail(&analyst->orphans, orphan);
	}
	/* A healthy loop that was in a callback just now will have waited by then. */
	return analyst->orphans.length ? now_ns + analyst->watchdog->period_ns * PROBE_ARM_DIVISOR :
					 NEVER;
}

void orphans_clear(struct analyst *analyst)
{
	while (analyst->orphans.length)
		orphan_free(analyst, g_queue_pop_head(&analyst->orphans));
}
