/* Where the records of a live watch go: a stream, a recording and further sinks. */
#pragma once

#include "stall/record.h"

enum output_format {
	OUTPUT_TEXT,
	OUTPUT_JSON,
	OUTPUT_NONE
};

struct output_config {
	enum output_format format;
	int fd; /* where that format goes */
	const char *recording; /* a path, or NULL */
	/* 0: one file, which must not exist. Otherwise files rotate and take this much in all. */
	uint64_t budget_bytes;
	/* These get every record too, with the output's own losses added. Ends with NULL, or is
	 * NULL. Lent until output_close(). */
	struct sink *const *sinks;
};

#define OUTPUT_MIN_BUDGET_BYTES (UINT64_C(64) * 1024)

struct output;

/* On failure the reason has been printed. */
int output_open(const struct output_config *config, struct output **out);

/* Never blocks: what a stream or a disk does not take in time is counted as LOSS_OUTPUT. It may
 * be given one watch after another. */
struct sink *output_sink(struct output *output);

/* Becomes readable when the stream is of no more use, as after `loopwatch | head`. */
int output_broken_fd(const struct output *output);

/*
 * Writes what is queued, but gives up on a blocked stream or disk after a moment. Removes a
 * recording that never got a record. Fails, with the reason printed, if the recording lacks its
 * end or the stream's last write failed, unless its reader had left. Takes NULL.
 */
int output_close(struct output *output);
