#include "spare.h"

#include <loopwatch_mark.h>
#include <poll.h>
#include <sys/resource.h>

#include "bell.h"
#include "block.h"
#include "real.h"
#include "settings.h"
#include "watchdog.h"
#include "worker.h"

#define MIN_STACK_SIZE (2 << 20)
#define MAX_STACK_SIZE (256 << 20)
#define RETIREMENT_LIMIT_NS NS_PER_S

__thread struct worker *spare_self;

static void mark(enum loopwatch_mark state, int epfd)
{
	raw_syscall(SYS_epoll_pwait, (long)state, NULL, (long)epfd, 0L, NULL, 0L);
}

void spare_enter_handler(const sigset_t *mask, int epfd)
{
	LIBC(pthread_sigmask)(SIG_SETMASK, mask, NULL);
	mark(LOOPWATCH_MARK_BUSY, epfd);
}

void spare_leave_handler(int epfd)
{
	sigset_t all;

	mark(LOOPWATCH_MARK_IDLE, epfd);
	sigfillset(&all);
	LIBC(pthread_sigmask)(SIG_SETMASK, &all, NULL);
}

/*
 * poll() takes no events, so the owner can have the loop back at any moment without waiting for
 * this thread to wake.
 */
static void await_events(struct worker *spare, int timeout_ms)
{
	struct loop *loop = spare->loop;
	bool recallable = bell_install(loop);
	struct pollfd fds[] = { { .fd = loop->epfd, .events = POLLIN },
				{ .fd = loop->bell, .events = POLLIN } };

	loop->poller = spare;
	loop_unlock(loop);
	poll(fds, 2, recallable ? timeout_ms : 1);
	loop_lock(loop);
	loop->poller = NULL;
	if (fds[1].revents)
		bell_silence(loop);
}

static void dispatch(struct worker *spare)
{
	struct loop *loop = spare->loop;
	const struct adapter *adapter = loop->adapter;
	int epfd = loop->epfd, timeout_ms;

	loop_unlock(loop);
	/* Probes that were attached since its last mark would take its waits for a loop's. */
	mark(LOOPWATCH_MARK_IDLE, epfd);
	timeout_ms = adapter->step(spare);
	loop_lock(loop);
	if (timeout_ms && worker_dispatches(spare))
		await_events(spare, timeout_ms);
}

static bool has_free_spare(struct loop *loop)
{
	for (unsigned int i = 1; i < LOOPWATCH_BLOCK_THREADS; i++) {
		struct worker *spare = &loop->workers[i];

		if (spare->present && !worker_is_retired(spare) && !spare->in_handler &&
		    spare != loop->dispatcher)
			return true;
	}
	return false;
}

static void stand_sentry(struct worker *spare)
{
	struct loop *loop = spare->loop;
	struct loopwatch_block *block = loop->block;
	/* Read before the alarm, so that a later alarm cuts the sleep short. */
	uint32_t seen = block->wake;
	uint64_t deadline_ns = watchdog_look(loop);

	/* A spare that has been recalled but has not woken yet resumes, so that only one polls. */
	if (!worker_relieve(loop->poller ? loop->poller : spare)) {
		loop->sentry = spare;
		loop_unlock(loop);
		block_sleep(block, seen, deadline_ns);
		loop_lock(loop);
		loop->sentry = NULL;
		return;
	}
	loop->sighting = (struct sighting){ 0 };
	if (has_free_spare(loop))
		pthread_cond_broadcast(&loop->changed);
	else
		spare_start(loop);
}

static void depart(struct worker *spare)
{
	struct loop *loop = spare->loop;

	/* The owner is still in the handler that made this spare the dispatcher. */
	if (loop->dispatcher == spare)
		loop->dispatcher = loop_owner(loop);
	worker_slot(spare)->tid = 0;
	spare->present = false;
	loop->threads--;
	pthread_cond_broadcast(&loop->changed);
	loop_tidy(loop);
}

static void *run(void *arg)
{
	struct worker *spare = arg;
	struct loop *loop = spare->loop;

	loop_lock(loop);
	mark(LOOPWATCH_MARK_IDLE, loop->epfd);
	spare_self = spare;
	worker_slot(spare)->tid = spare->tid = gettid();
	while (!worker_is_retired(spare)) {
		if (loop->dispatcher == spare)
			dispatch(spare);
		else if (loop->sentry)
			pthread_cond_wait(&loop->changed, &loop->lock);
		else
			stand_sentry(spare);
	}
	/* It is absent if its handler forked and this is the child. */
	if (spare->present)
		depart(spare);
	loop_unlock(loop);
	return NULL;
}

/* For the main thread pthread_getattr_np() would need /proc. */
size_t spare_stack_size(void)
{
	pthread_attr_t attributes;
	struct rlimit limit;
	size_t size = 0;

	if (gettid() == getpid() && !getrlimit(RLIMIT_STACK, &limit)) {
		size = limit.rlim_cur < MAX_STACK_SIZE ? limit.rlim_cur : MAX_STACK_SIZE;
	} else if (!pthread_getattr_np(pthread_self(), &attributes)) {
		pthread_attr_getstacksize(&attributes, &size);
		pthread_attr_destroy(&attributes);
	}
	return size > MIN_STACK_SIZE ? size : MIN_STACK_SIZE;
}

static bool create_thread(struct worker *spare)
{
	pthread_attr_t attributes;
	sigset_t all;
	bool created;

	if (pthread_attr_init(&attributes))
		return false;
	sigfillset(&all);
	created = !pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED) &&
		  !pthread_attr_setstacksize(&attributes, spare->loop->stack_size) &&
		  !pthread_attr_setsigmask_np(&attributes, &all) &&
		  !pthread_create(&spare->thread, &attributes, run, spare);
	pthread_attr_destroy(&attributes);
	return created;
}

bool spare_exists(struct worker *spare)
{
	if (!spare->present && spare->tid && tgkill(getpid(), spare->tid, 0))
		spare->tid = 0;
	return spare->present || spare->tid;
}

static struct worker *find_vacancy(struct loop *loop)
{
	for (unsigned int i = 1; i < LOOPWATCH_BLOCK_THREADS; i++)
		if (!spare_exists(&loop->workers[i]))
			return &loop->workers[i];
	return NULL;
}

bool spare_start(struct loop *loop)
{
	struct worker *spare = loop->spares < settings_get()->spares ? find_vacancy(loop) : NULL;

	loop->block->obstacle = LOOPWATCH_REASON_SPARES_BUSY;
	if (!spare)
		return false;
	spare->era = loop->era;
	spare->present = create_thread(spare);
	loop->block->obstacle = spare->present ? LOOPWATCH_REASON_NONE : LOOPWATCH_REASON_NO_THREAD;
	loop->spares += spare->present;
	loop->threads += spare->present;
	return spare->present;
}

void spare_retire_all(struct loop *loop)
{
	loop->era++;
	loop->spares = 0;
	loop->retry_ns = 0;
	if (!loop->threads)
		return;
	block_wake(loop->block);
	pthread_cond_broadcast(&loop->changed);
	bell_recall(loop);
}

static bool is_leaving(struct worker *spare)
{
	return spare_exists(spare) && worker_is_retired(spare) && !spare->in_handler;
}

/* The wait has a limit, because a spare may need something that the caller holds. */
void spare_await_retired(struct loop *loop)
{
	uint64_t deadline_ns = loop_now_ns() + RETIREMENT_LIMIT_NS;

	for (unsigned int i = 1; i < LOOPWATCH_BLOCK_THREADS; i++) {
		while (is_leaving(&loop->workers[i]) && loop_now_ns() < deadline_ns) {
			loop_unlock(loop);
			raw_syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0,
				    &(struct timespec){ .tv_nsec = 100000 }, NULL);
			loop_lock(loop);
		}
	}
}
