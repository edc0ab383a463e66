#include "watchdog.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "real.h"
#include "settings.h"
#include "worker.h"

/* Between looks at a stall that could not be shed yet. */
#define RETRY_NS (2 * NS_PER_MS)

static uint64_t cpu_time_ns(const struct worker *worker)
{
	struct timespec time;
	clockid_t clock;

	if (pthread_getcpuclockid(worker->thread, &clock) || clock_gettime(clock, &time))
		return 0;
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Without /proc it is taken to be. */
static bool is_blocked(const struct worker *worker)
{
	char text[128] = "";
	const char *name_end;
	int fd;

	snprintf(text, sizeof(text), "/proc/self/task/%d/stat", worker_slot(worker)->tid);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return true;
	memset(text, 0, sizeof(text));
	raw_syscall(SYS_read, fd, text, sizeof(text) - 1);
	raw_syscall(SYS_close, fd);
	name_end = strrchr(text, ')');
	return !name_end || !strncmp(name_end, ") S", 3) || !strncmp(name_end, ") D", 3);
}

/*
 * A thread that mostly neither runs nor blocks is queued, throttled or stopped, as a spare would
 * be. One that has been watched only briefly is not yet known to run. Its state now stands only for
 * the time since the last look: a starved thread blocks too, if only on the lock that is held here.
 */
static bool is_starved(const struct worker *worker, struct sighting *sighting,
		       uint64_t threshold_ns)
{
	struct cpu_sample from = sighting->before_iteration, to = sighting->last;
	uint64_t start_ns = worker->iteration_start_ns;
	int64_t watched_ns = to.taken_ns - (from.taken_ns > start_ns ? from.taken_ns : start_ns);
	int64_t off_cpu_ns = watched_ns - (int64_t)(to.cpu_ns - from.cpu_ns);
	bool known = watched_ns >= (int64_t)threshold_ns / 2;

	if (known && off_cpu_ns <= watched_ns / 2)
		return false;
	if (is_blocked(worker)) {
		sighting->blocked_ns = off_cpu_ns - sighting->starved_ns;
		known = true;
	} else {
		sighting->starved_ns = off_cpu_ns - sighting->blocked_ns;
	}
	return !known || sighting->starved_ns > watched_ns / 2;
}

/* Returns whether the dispatcher has started an iteration since the last look. */
static bool sight(struct sighting *sighting, const struct worker *worker, uint64_t now_ns)
{
	uint32_t iteration = worker_slot(worker)->iteration;
	struct cpu_sample sample = { now_ns, cpu_time_ns(worker) };
	bool same_worker = sighting->worker == worker;
	bool moved = !same_worker || sighting->iteration != iteration;

	if (moved)
		*sighting = (struct sighting){
			.worker = worker,
			.iteration = iteration,
			.before_iteration = same_worker ? sighting->last : sample,
		};
	sighting->last = sample;
	return moved;
}

uint64_t watchdog_look(struct loop *loop)
{
	uint64_t threshold_ns = settings_get()->watchdog_ns, now_ns;
	struct sighting *sighting = &loop->sighting;
	struct worker *worker = loop->dispatcher;
	uint64_t start_ns = worker->iteration_start_ns;
	bool moved;

	if (!threshold_ns)
		return 0;
	now_ns = loop_now_ns();
	moved = sight(sighting, worker, now_ns);
	sighting->dozing = !worker->in_handler && !moved;
	if (!worker->in_handler)
		return moved ? now_ns + threshold_ns : 0;
	if (now_ns < start_ns + threshold_ns)
		return start_ns + threshold_ns;
	if (!is_starved(worker, sighting, threshold_ns))
		worker_slot(worker)->alarm = sighting->iteration;
	return now_ns + RETRY_NS;
}
