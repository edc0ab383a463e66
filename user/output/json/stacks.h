/*
 * Reading frames. They are nine tenths of a recording and mostly repeats, so each distinct text
 * is parsed once, and cut out of the lines that have it before those are parsed.
 */
#pragma once

#include "output/json/fields.h"
#include "stall/frame.h"

/* A line with a number in place of each stack or culprit that could be cut out. */
struct cut_line {
	GString *text;
	GPtrArray *stacks; /* what the numbers stand for */
	GHashTable *cache; /* owns them: a reference to each would bounce between two cores */
};

/* Makes it ready for another line, and keeps its memory unless that is unusually much. */
void cut_line_empty(struct cut_line *line);
void cut_line_clear(struct cut_line *line);

struct stacks;

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);

/* `cut` is empty, or all zeroes. */
void stacks_cut(struct stacks *stacks, const char *line, size_t length, struct cut_line *cut);

/* A new stack, of an array of frames or of a frame alone. */
struct stack *read_frames(const struct value *value, const char **bad_key);
