/* The CPython reader, as a runtime. docs/python.md describes how it works. */
#include "stack/python/activity.h"
#include "stack/python/merge.h"
#include "stack/python/own.h"
#include "stack/python/thread.h"
#include "stack/python/walk.h"

/* Tables by thread start again at this size, since threads end unseen. */
#define THREADS_MAX 1024

struct reader {
	struct python python;

	/* The sampler's. */
	struct python_codes *codes;
	GHashTable *threads; /* tid to the struct python_thread that it last had */

	/* The analyst's. */
	struct python_matchers matchers;
	GHashTable *hubs; /* tids whose loop runs in a greenlet */
};

static int reader_open(struct space *space, void **state, char **version)
{
	struct python python;
	struct reader *reader;
	int err = python_find(space, &python, version);

	if (err)
		return err;
	reader = g_new0(struct reader, 1);
	reader->python = python;
	reader->codes = python_codes_new(&reader->python);
	reader->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	reader->hubs = g_hash_table_new(NULL, NULL);
	*state = reader;
	return 0;
}

static void reader_close(void *state)
{
	struct reader *reader = state;

	g_hash_table_unref(reader->hubs);
	g_hash_table_unref(reader->threads);
	python_codes_free(reader->codes);
	g_free(reader);
}

static void remember(GHashTable *table, pid_t tid, void *value)
{
	if (g_hash_table_size(table) >= THREADS_MAX)
		g_hash_table_remove_all(table);
	g_hash_table_insert(table, GINT_TO_POINTER(tid), value);
}

static void clear_frame(void *frame)
{
	python_code_unref(((struct python_frame *)frame)->code);
}

static void free_sample(void *data)
{
	struct python_sample *sample = data;

	g_array_unref(sample->frames);
	g_free(sample);
}

static bool read_thread(struct reader *reader, const struct python_thread *thread,
			struct capture *capture)
{
	struct python_sample *sample = g_new0(struct python_sample, 1);

	sample->frames = g_array_sized_new(FALSE, FALSE, sizeof(struct python_frame), 16);
	g_array_set_clear_func(sample->frames, clear_frame);
	if (!python_walk(&reader->python, reader->codes, thread->state, sample) ||
	    !sample->frames->len) {
		free_sample(sample);
		return false;
	}
	python_thread_observe(&reader->python, thread, capture, sample);
	capture->runtime = g_bytes_new_with_free_func(sample, sizeof(*sample), free_sample, sample);
	return true;
}

/* A thread that C code runs gets a new state for each callback, and its old one has no frames. */
static void reader_capture(void *state, struct capture *capture)
{
	struct reader *reader = state;
	const struct python_thread *known =
		g_hash_table_lookup(reader->threads, GINT_TO_POINTER(capture->tid));
	struct python_thread thread;

	if (known && python_thread_is_current(&reader->python, capture, known) &&
	    read_thread(reader, known, capture))
		return;
	if (python_thread_find(&reader->python, capture, &thread) &&
	    read_thread(reader, &thread, capture))
		remember(reader->threads, capture->tid, g_memdup2(&thread, sizeof(thread)));
}

static bool is_polling(const struct python_moment *moment)
{
	const char *function = moment->count ? moment->frames->names->function : NULL;

	return function && (strstr(function, "poll") || strstr(function, "select"));
}

/* No greenlet's stack reaches the hub that runs the loop, not even the main greenlet's. */
static bool is_apart_from_hub(struct reader *reader, const struct python_moment *moment)
{
	if (moment->in_greenlet && is_polling(moment))
		remember(reader->hubs, moment->capture->tid, NULL);
	return moment->in_greenlet ||
	       g_hash_table_contains(reader->hubs, GINT_TO_POINTER(moment->capture->tid));
}

static int reader_merge(void *state, const struct capture *capture,
			const struct machine_frame *frames, unsigned int count, struct stack *stack)
{
	struct reader *reader = state;
	const struct python *python = &reader->python;
	struct python_moment moment = {
		.capture = capture,
		.sample = python_sample_of(capture),
		.frames = frames,
		.count = count,
		.complete = stack->complete,
	};

	python_moment_match(&moment);
	python_merge(python, &moment, stack);
	python_mark_own(python->space, &moment, stack);
	if (is_apart_from_hub(reader, &moment))
		stack->complete = false;
	if (capture->runtime)
		stack->activity = python_activity(python, &reader->matchers, &moment);
	g_free(moment.hosts);
	return 0;
}

const struct runtime_ops python_runtime = {
	.name = "CPython",
	.open = reader_open,
	.close = reader_close,
	.capture = reader_capture,
	.merge = reader_merge,
};
