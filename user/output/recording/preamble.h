/* What a later piece of a recording begins with, so that it can be read alone. */
#pragma once

#include "stall/record.h"

struct preamble;

struct preamble *preamble_new(void);
void preamble_free(struct preamble *preamble);

/* These two may be called from different threads. */
void preamble_note(struct preamble *preamble, const struct record *record);
/* A `start` that is marked as continued, and a line for each loop that has not ended. */
GString *preamble_render(struct preamble *preamble);
