#include "watch/thrift.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/thread.h"

/* Cheaper wait hooks are slow to load and remove. The start and a short watch are spared that. */
#define SETTLE_NS (500 * NS_PER_MS)
#define RETRY_NS NS_PER_S
#define COUNT_PERIOD_NS (250 * NS_PER_MS)
/* Each change patches the kernel's code, which interrupts every CPU for a moment. */
#define KEEP_FOR_BLOCKS_NS (2 * NS_PER_S)
/* Asking costs less than hooking this many wake-ups, and one more for each thread. */
#define ASKING_IN_WAKEUPS 16

static void await_news(struct thrift *thrift, uint64_t deadline_ns)
{
	struct pollfd news = { .fd = thrift->fd, .events = POLLIN };
	eventfd_t count;

	poll_until(&news, 1, deadline_ns);
	eventfd_read(thrift->fd, &count);
}

static void *change_hooks(void *arg)
{
	uint64_t settle_ns = clock_now_ns() + SETTLE_NS;
	struct thrift *thrift = arg;

	while (!thrift->stopping && clock_now_ns() < settle_ns)
		await_news(thrift, settle_ns);
	if (!thrift->stopping)
		probe_settle_in(thrift->probe);
	priority_raise(PRIORITY_SAMPLER);
	while (!thrift->stopping) {
		unsigned int asked = thrift->asked;

		if (!probe_hook_wakeups(thrift->probe, asked % 2 == 0))
			thrift->made = asked;
		await_news(thrift, thrift->made == asked ? NEVER : clock_now_ns() + RETRY_NS);
	}
	return NULL;
}

int thrift_start(struct thrift *thrift, struct probe *probe)
{
	thrift->probe = probe;
	thrift->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (thrift->fd < 0)
		return diag_no_descriptors();
	return thread_start(&thrift->thread, "thrift", change_hooks, thrift);
}

void thrift_stop(struct thrift *thrift)
{
	if (!thrift->probe)
		return;
	thrift->stopping = true;
	eventfd_write(thrift->fd, 1);
	if (thrift->thread)
		pthread_join(thrift->thread, NULL);
	close(thrift->fd);
}

static uint64_t iterations_since_last_count(const GQueue *threads)
{
	uint64_t sum = 0;

	for (const GList *link = threads->head; link; link = link->next) {
		struct thread *thread = link->data;
		uint64_t iterations = SLOT_GET(thread->slot->counts.iterations);

		sum += iterations - thread->iterations;
		thread->iterations = iterations;
	}
	return sum;
}

/* Once busy, half the load keeps it so. */
static void judge_load(struct thrift *thrift, const GQueue *threads, uint64_t period_ns,
		       uint64_t now_ns)
{
	uint64_t scans = MAX((now_ns - thrift->counted_ns) / period_ns, 1);
	uint64_t enough = scans * (ASKING_IN_WAKEUPS + threads->length) / (thrift->busy ? 2 : 1);

	thrift->busy = iterations_since_last_count(threads) >= enough;
	thrift->counted_ns = now_ns;
}

bool thrift_look(struct thrift *thrift, const GQueue *threads, uint64_t period_ns)
{
	uint64_t now_ns = clock_now_ns();
	bool drop, hooked;

	if (now_ns >= thrift->counted_ns + COUNT_PERIOD_NS)
		judge_load(thrift, threads, period_ns, now_ns);
	drop = thrift->busy && now_ns > thrift->blocked_ns + KEEP_FOR_BLOCKS_NS &&
	       !probe_has_seen_throttling(thrift->probe);
	if (!drop && !thrift->asking)
		return false;

	/* Once the hook is back, a last look finds those that were woken before it was. */
	hooked = !drop && thrift->asked % 2 == 0 && thrift->made == thrift->asked;
	thrift->asking = probe_find_wakeups(thrift->probe, hooked) && !hooked;
	if (thrift->asked % 2 != (drop && thrift->asking)) {
		thrift->asked++;
		eventfd_write(thrift->fd, 1);
	}
	return thrift->asking;
}

bool thrift_note_block(struct thrift *thrift)
{
	thrift->blocked_ns = clock_now_ns();
	return thrift->asked % 2;
}
