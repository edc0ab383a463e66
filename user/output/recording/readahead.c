#include "output/recording/readahead.h"

#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "output/recording/lines.h"

#define BATCHES 4
#define BATCH_LINES 256

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct batch {
	struct read_line lines[BATCH_LINES];
	unsigned int count;
	int result; /* of the last lines_next() */
	uint64_t bytes_read;
};

struct readahead {
	pthread_t thread;
	int stop_fd;
	struct lines *lines;
	GAsyncQueue *empty, *full;
	struct batch *current;
	unsigned int next; /* in `current` */
	struct batch batches[BATCHES];
};

/* Files that were joined may have a byte-order mark on any line. */
static void trim(struct line *line)
{
	size_t mark = strlen(BYTE_ORDER_MARK);

	if (line->length >= mark && !memcmp(line->text, BYTE_ORDER_MARK, mark)) {
		line->text += mark;
		line->length -= mark;
	}
	while (line->length && g_ascii_isspace(line->text[line->length - 1]))
		line->length--;
}

/* Ends before any read but its first, so that lines from a slow pipe are not held back. */
static void fill(struct batch *batch, struct lines *lines, struct stacks *stacks)
{
	struct line line;

	while (batch->count)
		cut_line_empty(&batch->lines[--batch->count].cut);
	while ((batch->result = lines_next(lines, &line)) > 0) {
		struct read_line *read = &batch->lines[batch->count++];

		trim(&line);
		read->terminated = line.terminated;
		stacks_cut(stacks, line.text, line.length, &read->cut);
		if (batch->count == BATCH_LINES || !lines_at_hand(lines))
			break;
	}
	batch->bytes_read = lines_bytes_read(lines);
}

static void batch_clear(struct batch *batch)
{
	for (unsigned int i = 0; i < BATCH_LINES; i++)
		cut_line_clear(&batch->lines[i].cut);
}

static void *run(void *arg)
{
	struct readahead *readahead = arg;
	struct stacks *stacks = stacks_new();
	int result;

	do {
		struct batch *batch = g_async_queue_pop(readahead->empty);

		fill(batch, readahead->lines, stacks);
		result = batch->result;
		g_async_queue_push(readahead->full, batch);
	} while (result > 0);
	stacks_free(stacks);
	return NULL;
}

int readahead_start(int fd, struct readahead **out)
{
	struct readahead *readahead = g_new0(struct readahead, 1);
	int err;

	readahead->stop_fd = eventfd(0, EFD_CLOEXEC);
	readahead->lines = lines_new(fd, readahead->stop_fd);
	readahead->empty = g_async_queue_new();
	readahead->full = g_async_queue_new();
	readahead->current = readahead->batches;
	readahead->current->result = 1;
	for (unsigned int i = 1; i < BATCHES; i++)
		g_async_queue_push(readahead->empty, &readahead->batches[i]);
	err = thread_start(&readahead->thread, "readahead", run, readahead);
	if (err)
		readahead_free(readahead);
	else
		*out = readahead;
	return err;
}

static void next_batch(struct readahead *readahead)
{
	g_async_queue_push(readahead->empty, readahead->current);
	readahead->current = g_async_queue_pop(readahead->full);
	readahead->next = 0;
}

void readahead_free(struct readahead *readahead)
{
	if (readahead->thread) {
		eventfd_write(readahead->stop_fd, 1);
		while (readahead->current->result > 0)
			next_batch(readahead);
		pthread_join(readahead->thread, NULL);
	}
	for (unsigned int i = 0; i < BATCHES; i++)
		batch_clear(&readahead->batches[i]);
	g_async_queue_unref(readahead->empty);
	g_async_queue_unref(readahead->full);
	lines_free(readahead->lines);
	close(readahead->stop_fd);
	g_free(readahead);
}

int readahead_next(struct readahead *readahead, struct read_line **out)
{
	while (readahead->next == readahead->current->count) {
		if (readahead->current->result <= 0)
			return readahead->current->result;
		next_batch(readahead);
	}
	*out = &readahead->current->lines[readahead->next++];
	return 1;
}

uint64_t readahead_bytes_read(const struct readahead *readahead)
{
	return readahead->current->bytes_read;
}
