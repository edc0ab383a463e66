/*
 * Reading frames. They are nine tenths of a recording and mostly repeats, so each distinct text
 * is parsed once, and cut out of the lines that have it before those are parsed.
 */
#pragma once

#include "output/json/fields.h"
#include "stall/frame.h"

struct stacks;

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);

/* Begins a line. Returns it with a number in place of each stack or culprit that could be cut out.
 */
const GString *stacks_shorten(struct stacks *stacks, const char *line, size_t length);

/* The `stack` field of an object in that line, lent until the next line. NULL if it is empty. */
struct stack *stacks_read(struct stacks *stacks, struct fields owner);
/* The same for its `culprit`. */
const struct frame *stacks_read_culprit(struct stacks *stacks, struct fields owner);
