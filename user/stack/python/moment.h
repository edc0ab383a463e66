/* Compares Python frames with the C stack that was copied a little before they were read. */
#pragma once

#include "stack/python/sample.h"

/* One sample, with both kinds of frame. */
struct python_moment {
	const struct capture *capture;
	const struct python_sample *sample; /* has frames; NULL if none, or of another moment */
	const struct machine_frame *frames;
	unsigned int count; /* leaves out what lies beyond the base of a greenlet */
	bool complete; /* the machine frames reach the start of the thread */

	bool in_greenlet;
	/* For each Python frame, the index of the machine frame that runs it, or `count`. */
	unsigned int *hosts;
	/* The machine frames before this one are what the innermost evaluator had called. */
	unsigned int callees;
	/* The innermost Python frame is still the one that was running at the copy. */
	bool steady;
};

/* Fills in the rest from the members up to `complete`. Free `hosts` afterwards. */
void python_moment_match(struct python_moment *moment);

/* Whether the registers or the innermost evaluator and its callees point into a range. */
bool python_moment_refers_to(const struct python_moment *moment, uint64_t start, uint64_t size);

/* By its name: a part that the compiler moved out of line has none in a stripped file. */
bool python_is_evaluator(const struct machine_frame *frame);
/* Whether the frame is in the extension module that is imported as `name`. */
bool python_is_extension(const struct machine_frame *frame, const char *name);
