/* What a process's files offer for naming its stacks, for `loopwatch doctor`. */
#pragma once

#include "stack/space.h"

enum survey_symbols {
	SURVEY_NO_SYMBOLS,
	SURVEY_EXPORTED_SYMBOLS, /* stripped: only the functions that it exports have names */
	SURVEY_ALL_SYMBOLS, /* in the file, its debug file or its MiniDebugInfo */
};

struct module_survey {
	const char *path; /* as the target sees it */
	const char *build_id; /* in hex, or NULL */
	bool own; /* part of the application */
	bool readable; /* an ELF file that was read in time; the rest holds only if so */
	enum survey_symbols symbols;
	bool unwind_tables;
	bool lines; /* without a download */
};

/*
 * Calls `visit` for each file that the process has mapped code from, the executable first.
 * Returns -ESRCH if its mappings cannot be read.
 */
int space_survey(struct space *space, void (*visit)(const struct module_survey *, void *arg),
		 void *arg);

/* After that: the runtime's version, such as "CPython 3.11.2", or NULL for a native program. */
const char *space_runtime(const struct space *space, bool *readable);
