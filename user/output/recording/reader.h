/* The records of one file, with a message for each way in which it can be wrong. */
#pragma once

#include "output/json/decode.h"

#define READER_STDIN "-"

struct reader;

/* `path` is lent until reader_close(). On failure the reason has been printed. */
int reader_open(const char *path, struct reader **out);
void reader_close(struct reader *reader);

/*
 * Returns 1 for a record, 0 at the end of all that can be read, or -errno if the file is refused.
 * Skips lines that are damaged.
 */
int reader_next(struct reader *reader, struct decoded *out);

/* After the end: why the file was refused or what was left out, as one line, or NULL. */
const char *reader_problem(const struct reader *reader);

uint64_t reader_bytes_read(const struct reader *reader);
