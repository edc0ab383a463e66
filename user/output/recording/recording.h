/* Writing a recording: JSON Lines in zstd frames, each whole once it is written. */
#pragma once

#include "stall/record.h"

struct recording;

/* `budget_bytes` is as in struct output_config. On failure the reason has been printed. */
int recording_open(const char *path, uint64_t budget_bytes, struct recording **out);

/* The most that should be appended at once. */
size_t recording_batch_bytes(const struct recording *recording);

/* Shows it a record that will be appended. Never blocks, and may run beside an append. */
void recording_note(struct recording *recording, const struct record *record);

/* Writes all of these lines or none. Prints the reason for the first of a run of failures. */
int recording_append(struct recording *recording, const char *lines, size_t length);

/* Removes the file if it is empty. Returns the error of the last append. Takes NULL. */
int recording_close(struct recording *recording);
