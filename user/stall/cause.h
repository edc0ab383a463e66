/* Why a thread was not back in its wait at the moment of one sample. */
#pragma once

#include <loopwatch_inspect.h>

#include "stall/record.h"

/* What was seen. */
struct scene {
	enum probe_state state;
	bool in_kernel;
	long syscall; /* of a blocked thread; below 0 for none */
	struct probe_file file; /* that it waits for, if any */
	bool crowded_out; /* another process is seen on the CPU that it waits for */
	bool frozen; /* a cgroup's freezer can catch a thread in its sleep */
	bool faults; /* it waits for a page */
	bool has_child; /* a child that this iteration started is still running */
};

struct reason {
	enum cause cause;
	const char *detail; /* lasts for ever */
};

/* `stack` may be NULL. */
struct reason cause_of(const struct scene *scene, const struct stack *stack);

/* Whether the kernel's frames show a read or a write of a socket. */
bool stack_moves_data(const struct stack *stack);

/* Of several files that one wait watches, the one that says most about it, or NULL. */
const struct probe_file *cause_pick_file(const GArray *files);
