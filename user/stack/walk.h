/* The machine frames of one capture, from the innermost outwards. */
#pragma once

#include "stack/layout.h"
#include "stack/runtime.h"

#define WALK_MAX_DEPTH 512

/* Where a frame's code is. Both are NULL for generated code. */
struct step {
	struct module *module;
	struct site *site;
	bool own_module;
};

struct walk {
	struct machine_frame frames[WALK_MAX_DEPTH]; /* without their names */
	struct step steps[WALK_MAX_DEPTH];
	unsigned int depth;
	bool reached_start; /* the last frame is the thread's first */
	bool guessed; /* frame pointers were followed, which skips functions that keep none */
	enum layout_doubt doubt;
};

/* The modules of a walk last as long as the layout is not refreshed. */
void walk_run(struct walk *walk, const struct layout *layout, const struct capture *capture);
void walk_clear(struct walk *walk);
