/* The inside of a space, for the files that implement space.h, runtime.h and survey.h. */
#pragma once

#include "stack/layout.h"
#include "stack/runtimes.h"

struct space {
	pid_t pid;
	_Atomic pid_t reader_tid; /* memory is read through it: the first thread may have exited */
	_Atomic bool retired;
	bool (*may_be_read)(void *arg); /* may be NULL */
	void *guard_arg;
	_Atomic bool stuck; /* its last answer was no */
	char **app_roots; /* NULL if there are none */
	struct layout layout;
	struct runtime runtime;
};
