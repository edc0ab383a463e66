#include "output/writer.h"

#include "base/clock.h"
#include "base/thread.h"

/* A write that takes this long is stuck. */
#define STUCK_US G_TIME_SPAN_SECOND
/* How long finishing may take while writes are slow but not stuck. */
#define FINISH_US (2 * G_TIME_SPAN_SECOND)

struct writer {
	struct writer_config config;
	pthread_t thread;
	GMutex lock; /* never held across a write */
	GCond changed;
	GQueue queue; /* of GBytes */
	size_t queued_bytes;
	uint64_t accepted; /* records put in the queue */
	uint64_t done; /* of those, the ones written or failed */
	uint64_t lost;
	int64_t writing_since_us; /* 0 between writes */
	bool finishing;
	bool given_up;
};

static unsigned int take_batch(struct writer *writer, GString *batch)
{
	unsigned int count = 0;
	GBytes *next;

	g_string_truncate(batch, 0);
	while ((next = g_queue_peek_head(&writer->queue))) {
		size_t size;
		const char *bytes = g_bytes_get_data(next, &size);

		if (count && batch->len + size > writer->config.batch_bytes)
			break;
		g_string_append_len(batch, bytes, size);
		g_bytes_unref(g_queue_pop_head(&writer->queue));
		count++;
	}
	writer->queued_bytes -= batch->len;
	return count;
}

static void write_batch(struct writer *writer, GString *batch)
{
	unsigned int count = take_batch(writer, batch);
	int err;

	writer->writing_since_us = g_get_monotonic_time();
	g_cond_broadcast(&writer->changed);
	g_mutex_unlock(&writer->lock);
	err = writer->config.write(writer->config.arg, batch->str, batch->len);
	g_mutex_lock(&writer->lock);
	writer->writing_since_us = 0;
	writer->done += count;
	writer->lost += err ? count : 0;
	g_cond_broadcast(&writer->changed);
}

static void rest(struct writer *writer)
{
	g_mutex_unlock(&writer->lock);
	g_usleep(writer->config.rest_ns / NS_PER_US);
	g_mutex_lock(&writer->lock);
}

static void *run(void *arg)
{
	g_autoptr(GString) batch = g_string_new(NULL);
	struct writer *writer = arg;

	g_mutex_lock(&writer->lock);
	while (!writer->given_up && (writer->queue.length || !writer->finishing)) {
		if (!writer->queue.length) {
			g_cond_wait(&writer->changed, &writer->lock);
			continue;
		}
		write_batch(writer, batch);
		if (writer->config.rest_ns && !writer->queue.length && !writer->finishing)
			rest(writer);
	}
	g_mutex_unlock(&writer->lock);
	return NULL;
}

int writer_start(const struct writer_config *config, struct writer **out)
{
	struct writer *writer = g_new0(struct writer, 1);
	int err;

	writer->config = *config;
	g_mutex_init(&writer->lock);
	g_cond_init(&writer->changed);
	err = thread_start(&writer->thread, "writer", run, writer);
	if (err)
		writer_free(writer);
	else
		*out = writer;
	return err;
}

void writer_put(struct writer *writer, const GString *record, bool vital)
{
	g_mutex_lock(&writer->lock);
	if (writer->queued_bytes >= (vital ? 2 : 1) * (size_t)WRITER_QUEUE_BYTES) {
		writer->lost++;
	} else {
		g_queue_push_tail(&writer->queue, g_bytes_new(record->str, record->len));
		writer->queued_bytes += record->len;
		writer->accepted++;
		g_cond_broadcast(&writer->changed);
	}
	g_mutex_unlock(&writer->lock);
}

uint64_t writer_lost(struct writer *writer)
{
	uint64_t lost;

	g_mutex_lock(&writer->lock);
	lost = writer->lost;
	g_mutex_unlock(&writer->lock);
	return lost;
}

/* A write that began before `from_us` counts as having begun then. */
static bool wait_locked(struct writer *writer, int64_t from_us, int64_t deadline_us)
{
	uint64_t target = writer->accepted;

	while (writer->done < target && !writer->given_up) {
		int64_t until_us = deadline_us;

		if (writer->writing_since_us)
			until_us = MIN(until_us, MAX(writer->writing_since_us, from_us) + STUCK_US);
		if (g_get_monotonic_time() >= until_us)
			return false;
		g_cond_wait_until(&writer->changed, &writer->lock, until_us);
	}
	return writer->done >= target;
}

bool writer_wait(struct writer *writer)
{
	bool written;

	g_mutex_lock(&writer->lock);
	written = wait_locked(writer, 0, g_get_monotonic_time() + G_TIME_SPAN_DAY);
	g_mutex_unlock(&writer->lock);
	return written;
}

bool writer_finish(struct writer *writer)
{
	int64_t now_us = g_get_monotonic_time();
	bool written;

	g_mutex_lock(&writer->lock);
	writer->finishing = true;
	written = wait_locked(writer, now_us, now_us + FINISH_US);
	writer->given_up = !written;
	g_cond_broadcast(&writer->changed);
	g_mutex_unlock(&writer->lock);

	if (written)
		pthread_join(writer->thread, NULL);
	else
		pthread_detach(writer->thread);
	return written;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	g_mutex_clear(&writer->lock);
	g_cond_clear(&writer->changed);
	g_free(writer);
}
