/* Records as lines of JSON. docs/records.md describes the fields. */
#pragma once

#include "stall/record.h"

/* Appends the record's line, if its type is one that is written out. A summary has no groups. */
void json_encode(const struct record *record, GString *out);

/* Appends the `start` of a later piece of a recording, which is marked as `continued`. */
void json_encode_continuation(const struct start *start, GString *out);
