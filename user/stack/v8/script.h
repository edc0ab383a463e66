/* Scripts: their files, whose they are, and the line of a position in their source. */
#pragma once

#include "stack/v8/heap.h"

/* What has been learnt of one process's scripts. Its size is bounded. */
struct v8_scripts;

struct v8_scripts *v8_scripts_new(void);
void v8_scripts_free(struct v8_scripts *scripts);

/* Whether a file is part of Node or of an installed package. */
bool v8_is_library(const char *file);
/* Sets the file, line and owner of `frame`. A negative position has no line. */
void v8_script_locate(struct v8_scripts *scripts, struct v8_heap *heap, uint64_t object,
		      int32_t position, struct frame *frame);
