/* The lines of a stream, whether it is plain or compressed with zstd. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct line {
	const char *text; /* lent until the next line is read; without its newline */
	size_t length;
	bool terminated;
};

struct lines;

/* Takes neither descriptor over. Reading fails with -ECANCELED once `stop_fd` is readable. */
struct lines *lines_new(int fd, int stop_fd);
void lines_free(struct lines *lines);

/*
 * Returns 1 for a line and 0 at the end, or fails with -EMSGSIZE (a line over RECORD_LINE_MAX),
 * -ENODATA (the last frame is cut short), -EBADMSG (a frame is damaged), -EFBIG (a frame needs
 * too much memory) or the error of read().
 */
int lines_next(struct lines *lines, struct line *out);

/* Whether the next line is at hand, and so needs no read(). */
bool lines_at_hand(struct lines *lines);

uint64_t lines_bytes_read(const struct lines *lines);
