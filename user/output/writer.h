/* A bounded queue of rendered records, and a thread that writes them out. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define WRITER_QUEUE_BYTES (4 << 20)

struct writer;

struct writer_config {
	/* Takes whole records, on the writer's thread. May block. Returns 0 or -errno. */
	int (*write)(void *arg, const char *bytes, size_t length);
	void *arg;
	size_t batch_bytes; /* a call takes more than this only for a single record */
	uint64_t rest_ns; /* a pause once the queue is empty, in which a burst gathers */
};

/* On failure the reason has been printed. */
int writer_start(const struct writer_config *config, struct writer **out);

/* Never blocks. If the queue is full, drops the record unless it is `vital`. */
void writer_put(struct writer *writer, const GString *record, bool vital);

/* How many records were dropped or could not be written. */
uint64_t writer_lost(struct writer *writer);

/* Waits for what has been put so far. False if a write is stuck, or the writer was given up. */
bool writer_wait(struct writer *writer);

/*
 * Writes what is queued and ends the thread. If that takes more than a moment it returns false,
 * and the thread may go on using the writer and its `arg`, which must then never be freed.
 */
bool writer_finish(struct writer *writer);
void writer_free(struct writer *writer); /* takes NULL */
