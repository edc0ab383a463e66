/*
 * Answers questions about one module's DWARF on a thread of its own. The DWARF is open only while
 * questions keep coming, because it is larger than everything else that loopwatch holds.
 */
#pragma once

#include "stack/job.h"
#include "stack/place.h"
#include "stall/frame.h"

struct source_reader;

struct source_reader *source_reader_new(struct place *place);
void source_reader_free(struct source_reader *reader);

/* A job whose result is that of source_frames(), or NULL for a module known to lack DWARF. */
struct job *source_reader_ask(struct source_reader *reader, const struct frame *symbol);
