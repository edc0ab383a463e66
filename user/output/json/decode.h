/* Lines of JSON as records. */
#pragma once

#include "output/json/stacks.h"
#include "stall/record.h"

enum line_kind {
	LINE_RECORD,
	LINE_UNKNOWN_TYPE,
	LINE_NOT_JSON,
	LINE_NOT_A_RECORD, /* JSON, but not an object with a `type` */
	LINE_BAD_FIELD,
	LINE_LATER_FORMAT, /* a `start` of a format that this version cannot read */
};

/* Lent by the line, and until the next is decoded. */
struct decoded {
	struct record record;
	bool continued; /* a `start` that begins a later piece of a recording */
	const char *bad_key;
};

struct decoder;

struct decoder *decoder_new(void);
void decoder_free(struct decoder *decoder);
enum line_kind decoder_decode(struct decoder *decoder, const struct cut_line *line,
			      struct decoded *out);
