/* What the writer and the reader of JSON Lines agree on. */
#pragma once

#include "stall/record.h"

/* The longest line that is read. The writer cuts what it must to stay well within it. */
#define RECORD_LINE_MAX (8 << 20)

/* The types that are written out are those up to the summary. */
#define WRITTEN_RECORD_TYPES (RECORD_SUMMARY + 1)

static const char *const record_type_names[WRITTEN_RECORD_TYPES] = {
	[RECORD_START] = "start", [RECORD_LOOP] = "loop",   [RECORD_LOOP_END] = "loop_end",
	[RECORD_STATS] = "stats", [RECORD_STALL] = "stall", [RECORD_SUMMARY] = "summary",
};
