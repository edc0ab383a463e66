#include "stack/source_reader.h"

#include <malloc.h>

#include "base/clock.h"
#include "stack/source.h"

/* DWARF that was costly to read stays open for longer, which bounds the cost of reopening it. */
#define LINGER_PER_CPU_TIME 10
#define MIN_LINGER_US (500 * G_TIME_SPAN_MILLISECOND)
#define MAX_LINGER_US G_TIME_SPAN_MINUTE

/* Its owner holds one reference, and its thread another. */
struct source_reader {
	struct place *place;
	GAsyncQueue *jobs;
	bool serving; /* there is a thread; under the queue's lock */
	_Atomic bool nothing_to_read;
};

/* What the calling thread has open. */
static _Thread_local struct source *source;

struct source_reader *source_reader_new(struct place *place)
{
	struct source_reader *reader = g_atomic_rc_box_new0(struct source_reader);

	reader->place = place_ref(place);
	reader->jobs = g_async_queue_new();
	return reader;
}

static void reader_clear(void *data)
{
	struct source_reader *reader = data;

	place_unref(reader->place);
	g_async_queue_unref(reader->jobs);
}

void source_reader_free(struct source_reader *reader)
{
	g_atomic_rc_box_release_full(reader, reader_clear);
}

static struct job *next_job(struct source_reader *reader)
{
	int64_t linger_us =
		LINGER_PER_CPU_TIME * clock_read_ns(CLOCK_THREAD_CPUTIME_ID) / NS_PER_US;
	struct job *job;

	g_async_queue_lock(reader->jobs);
	job = g_async_queue_timeout_pop_unlocked(
		reader->jobs, source ? CLAMP(linger_us, MIN_LINGER_US, MAX_LINGER_US) : 0);
	reader->serving = job != NULL;
	g_async_queue_unlock(reader->jobs);
	return job;
}

static void *serve(void *data)
{
	struct source_reader *reader = data;
	struct job *job;

	source = source_open(reader->place);
	reader->nothing_to_read = !source;
	while ((job = next_job(reader)))
		job_run(job);
	source_close(source);
	source_reader_free(reader);
	malloc_trim(0);
	return NULL;
}

static void *answer(void *symbol)
{
	return source ? source_frames(source, symbol) : NULL;
}

static void forget(void *symbol)
{
	frame_clear(symbol);
	g_free(symbol);
}

struct job *source_reader_ask(struct source_reader *reader, const struct frame *symbol)
{
	static const struct job_kind asking = { answer, forget, (GDestroyNotify)stack_unref };
	struct frame copy;
	struct job *job = NULL;

	if (reader->nothing_to_read)
		return NULL;
	g_async_queue_lock(reader->jobs);
	if (!reader->serving) {
		reader->serving = job_thread(serve, g_atomic_rc_box_acquire(reader));
		if (!reader->serving)
			source_reader_free(reader);
	}
	if (reader->serving) {
		copy = frame_copy(symbol);
		job = job_new(&asking, g_memdup2(&copy, sizeof(copy)));
		g_async_queue_push_unlocked(reader->jobs, job);
	}
	g_async_queue_unlock(reader->jobs);
	return job;
}
