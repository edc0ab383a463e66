/* Files, lines and inlined functions from DWARF. All of it can take any time, on one thread. */
#pragma once

#include "stack/place.h"
#include "stall/frame.h"

struct source;

/* Returns NULL if there is no DWARF in the module, in a debug file or to be downloaded. */
struct source *source_open(const struct place *place);
void source_close(struct source *source); /* takes NULL */

/* The frames at the offset of `symbol`, innermost inlined one first, or NULL if none is known. */
struct stack *source_frames(struct source *source, const struct frame *symbol);
