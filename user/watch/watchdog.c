#include "watch/watchdog.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/priority.h"
#include "watch/episodes.h"

#define MIN_PERIOD_NS (500 * NS_PER_US)

int watchdog_init(struct watchdog *watchdog, struct probe *probe, const struct rule *rules,
		  unsigned int rule_count, struct mailbox *out)
{
	struct epoll_event edge = { .events = EPOLLIN | EPOLLET };

	watchdog->probe = probe;
	watchdog->out = out;
	watchdog->rules = rules;
	watchdog->period_ns = NEVER;
	for (unsigned int i = 0; i < rule_count; i++)
		watchdog->period_ns =
			MIN(watchdog->period_ns,
			    MAX(rules[i].threshold_ns / PROBE_ARM_DIVISOR, MIN_PERIOD_NS));
	lock_init(&watchdog->roster_lock);
	watchdog->kick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	watchdog->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	/*
	 * The ring is readable while a probe is still writing to it. If the watchdog had preempted
	 * that probe, a level-triggered wait would never let it finish.
	 */
	if (epoll_ctl(watchdog->epoll_fd, EPOLL_CTL_ADD, probe_events_fd(probe), &edge) ||
	    epoll_ctl(watchdog->epoll_fd, EPOLL_CTL_ADD, watchdog->kick_fd, &edge))
		return -errno;
	return 0;
}

void watchdog_clear(struct watchdog *watchdog)
{
	if (!watchdog->probe)
		return;
	close(watchdog->kick_fd);
	close(watchdog->epoll_fd);
}

static void thread_add(struct watchdog *watchdog, uint32_t index)
{
	struct thread *thread = g_new0(struct thread, 1);

	thread->slot = probe_slot(watchdog->probe, index);
	thread->index = index;
	thread->pid = thread->slot->pid;
	thread->tid = thread->slot->tid;
	thread->own_tid = thread->slot->own_tid;
	thread->counted_up_to = NEVER;
	thread->link.data = thread;
	g_queue_push_tail_link(&watchdog->threads, &thread->link);
	watchdog->by_slot[index] = thread;
}

static void thread_remove(struct watchdog *watchdog, struct thread *thread)
{
	struct episode *span = thread->span;
	uint64_t now_ns = clock_now_ns();

	if (span && !episode_lasts(span))
		episode_end_at(watchdog, &thread->span, span->seen_ns, PROBE_ABANDONED);
	episode_end_at(watchdog, &thread->span, now_ns, PROBE_EXITED);
	episode_end_at(watchdog, &thread->spin, now_ns, PROBE_EXITED);
	g_queue_unlink(&watchdog->threads, &thread->link);
	watchdog->by_slot[thread->index] = NULL;
	mailbox_post(watchdog->out, message_new(MESSAGE_GONE, thread, NULL));
}

static void on_span(struct watchdog *watchdog, struct thread *thread,
		    const struct probe_span_event *event)
{
	struct measure measure = {
		.duration_ns = event->end_ns - event->start_ns,
		.spent = event->spent,
		.witnesses = witnesses_since(event->witnesses, event->start_ns),
	};
	struct episode *unseen;

	thread->closed_start_ns = event->start_ns;
	if (thread->span && thread->span->start_ns == event->start_ns) {
		episode_end(watchdog, &thread->span, &measure, event->outcome);
		return;
	}
	unseen = episode_new(thread, EPISODE_ITERATION, event->start_ns, &(struct probe_spent){});
	episode_end(watchdog, &unseen, &measure, event->outcome);
}

static void on_waker(struct watchdog *watchdog, struct thread *thread, const void *event,
		     size_t size)
{
	struct message *message = message_new(MESSAGE_WAKER, thread, thread->span);

	message->event = g_bytes_new(event, size);
	mailbox_post(watchdog->out, message);
}

static void on_key(struct watchdog *watchdog, struct thread *thread,
		   const struct probe_key_event *event, size_t size)
{
	bool in_span = thread->span && thread->span->start_ns == event->start_ns;
	struct message *message = message_new(MESSAGE_KEY, thread, in_span ? thread->span : NULL);

	message->event = g_bytes_new(event, size);
	message->measure = (struct measure){
		.duration_ns = event->start_ns ? event->time_ns - event->start_ns : 0,
		.spent = event->spent,
		.witnesses = witnesses_since(thread->slot->witnesses, event->start_ns),
	};
	mailbox_post(watchdog->out, message);
}

static void on_candidate(struct watchdog *watchdog, pid_t pid)
{
	struct message *message = message_new(MESSAGE_CANDIDATE, NULL, NULL);

	message->pid = pid;
	mailbox_post(watchdog->out, message);
}

static void on_event(const struct probe_event *event, size_t size, void *arg)
{
	struct watchdog *watchdog = arg;
	struct thread *thread = watchdog->by_slot[event->slot % PROBE_MAX_THREADS];

	if (event->type == PROBE_EVENT_CANDIDATE)
		on_candidate(watchdog, event->slot);
	else if (event->type == PROBE_EVENT_THREAD)
		thread_add(watchdog, event->slot);
	else if (!thread)
		return;
	else if (event->type == PROBE_EVENT_GONE)
		thread_remove(watchdog, thread);
	else if (event->type == PROBE_EVENT_SPAN)
		on_span(watchdog, thread, (const void *)event);
	else if (event->type == PROBE_EVENT_KEY)
		on_key(watchdog, thread, (const void *)event, size);
	else if (event->type == PROBE_EVENT_WAKER && thread->span)
		on_waker(watchdog, thread, event, size);
}

void watchdog_drain(struct watchdog *watchdog)
{
	pthread_mutex_lock(&watchdog->roster_lock);
	probe_drain(watchdog->probe, on_event, watchdog);
	pthread_mutex_unlock(&watchdog->roster_lock);
}

static uint64_t thread_watch(struct watchdog *watchdog, struct thread *thread, uint64_t now_ns)
{
	bool takes_turns = SLOT_GET(thread->slot->shared) ||
			   (thread->span && thread->span->kind == EPISODE_TURN);
	uint64_t next_ns = takes_turns ? turn_watch(watchdog, thread, now_ns) :
					 iteration_watch(watchdog, thread, now_ns);
	uint64_t spin_ns = spin_watch(watchdog, thread, now_ns);

	return MIN(next_ns, spin_ns);
}

/* Returns when a thread next needs a look. Sets `turned` if any has waited since the last scan. */
static uint64_t scan(struct watchdog *watchdog, bool *turned)
{
	uint64_t now_ns = clock_now_ns(), next_ns = NEVER;

	for (GList *link = watchdog->threads.head, *next; link; link = next) {
		struct thread *thread = link->data;
		uint64_t due_ns;

		next = link->next;
		if (SLOT_GET(thread->slot->gone)) {
			thread_remove(watchdog, thread);
			continue;
		}
		due_ns = thread_watch(watchdog, thread, now_ns);
		next_ns = MIN(next_ns, due_ns);
		*turned |= SLOT_GET(thread->slot->entered_ns) > watchdog->scanned_ns;
	}
	watchdog->scanned_ns = now_ns;
	return next_ns;
}

static void sleep_until(struct watchdog *watchdog, uint64_t deadline_ns)
{
	struct timespec timeout = clock_time_left(deadline_ns);
	struct epoll_event events[2];

	epoll_pwait2(watchdog->epoll_fd, events, G_N_ELEMENTS(events),
		     deadline_ns == NEVER ? NULL : &timeout, NULL);
}

/*
 * While loops turn, scans every period. When they have been quiet for one, asks the probes to ring
 * at the next iteration, scans once more in case that came first, and then sleeps.
 */
static void watch_until_stopped(struct watchdog *watchdog)
{
	uint64_t parked_ns = 0, turned_ns = 0;

	while (!watchdog->stopping) {
		uint64_t next_ns, now_ns;
		bool turned;

		pthread_mutex_lock(&watchdog->roster_lock);
		probe_drain(watchdog->probe, on_event, watchdog);
		/* With no hook on wake-ups, nothing would ring. */
		turned = thrift_look(&watchdog->thrift, &watchdog->threads, watchdog->period_ns);
		next_ns = scan(watchdog, &turned);
		pthread_mutex_unlock(&watchdog->roster_lock);

		now_ns = watchdog->scanned_ns;
		if (turned || (parked_ns && !probe_is_parked(watchdog->probe))) {
			turned_ns = now_ns;
			parked_ns = 0;
		} else if (!parked_ns && now_ns >= turned_ns + watchdog->period_ns) {
			probe_park(watchdog->probe);
			parked_ns = now_ns;
		}
		if (!parked_ns || now_ns < parked_ns + watchdog->period_ns)
			next_ns = MIN(next_ns, now_ns + watchdog->period_ns);
		sleep_until(watchdog, next_ns);
	}
}

void *watchdog_run(void *arg)
{
	struct watchdog *watchdog = arg;

	priority_raise(PRIORITY_WATCHDOG);
	watch_until_stopped(watchdog);

	pthread_mutex_lock(&watchdog->roster_lock);
	probe_drain(watchdog->probe, on_event, watchdog);
	while (watchdog->threads.head)
		thread_remove(watchdog, watchdog->threads.head->data);
	pthread_mutex_unlock(&watchdog->roster_lock);
	mailbox_post(watchdog->out, message_new(MESSAGE_STOP, NULL, NULL));
	return NULL;
}

void watchdog_kick(struct watchdog *watchdog)
{
	eventfd_write(watchdog->kick_fd, 1);
}

void watchdog_stop(struct watchdog *watchdog)
{
	watchdog->stopping = true;
	watchdog_kick(watchdog);
}
