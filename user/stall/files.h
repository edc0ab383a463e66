/* What a loop's descriptors say. `files` are arrays of struct probe_file. */
#pragma once

#include <loopwatch_inspect.h>

#include "stall/record.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `file`. */
#define for_each_file(file, files)                                                          \
	for (const struct probe_file *file = (const void *)(files)->data;                   \
	     file != (const struct probe_file *)(const void *)(files)->data + (files)->len; \
	     file++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A poll's array or a select's read set, as far as it was copied, as an array of struct pollfd. */
GArray *poll_set_parse(const struct probe_wait *wait, const void *bytes, size_t size);
/* Input on every descriptor below `count`. */
GArray *poll_set_below(size_t count);
/* Adds the descriptors below `count` of one of select's sets. */
void poll_set_add_bits(GArray *set, const uint8_t *bits, size_t size, size_t count, short events);

/* Keeps the files that `wait` watches, with their events. `poll_set` is for poll and select. */
void files_keep_watched(GArray *files, const struct probe_wait *wait, const GArray *poll_set);

bool file_is_socket(const struct probe_file *file);
/* Whether a wait for its `events` would return it now. */
bool file_is_ready(const struct probe_file *file);
/* A socket as "tcp 127.0.0.1:5432" and the like, or NULL for another file. */
char *file_socket_name(const struct probe_file *file, const char *unix_path);

bool files_have(const GArray *files, enum probe_file_flag flag);
/* Whether a loop with these files holds up more than one client when it stalls. */
bool files_serve(const GArray *files);
/* The file that a poll loop is likely to keep for as long as it runs, or NULL. */
const struct probe_file *files_anchor(const GArray *files);
bool files_include(const GArray *files, uint64_t file);
struct waiting files_waiting(const GArray *files);
