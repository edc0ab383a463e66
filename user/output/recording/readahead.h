/* Decompresses a stream and cuts the stacks out of its lines on a thread, while they are parsed. */
#pragma once

#include "output/json/stacks.h"

struct read_line {
	struct cut_line cut; /* without a byte-order mark, or space at its end */
	bool terminated;
};

struct readahead;

/* Does not take `fd` over. On failure the reason has been printed. */
int readahead_start(int fd, struct readahead **out);
void readahead_free(struct readahead *readahead);

/* Returns what lines_next() does. The line is lent until the next call. */
int readahead_next(struct readahead *readahead, struct read_line **out);

/* How much of the stream it took to get the latest line. */
uint64_t readahead_bytes_read(const struct readahead *readahead);
