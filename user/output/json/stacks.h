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
	GPtrArray *stacks; /* what the numbers stand for, with a reference each */
};

void cut_line_clear(struct cut_line *line);

/* The `stack` field of an object in the line, lent by the line. NULL if it is empty. */
struct stack *cut_line_stack(struct cut_line *line, struct fields owner);
/* The same for its `culprit`. */
const struct frame *cut_line_culprit(struct cut_line *line, struct fields owner);

struct stacks;

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);

struct cut_line stacks_cut(struct stacks *stacks, const char *line, size_t length);
