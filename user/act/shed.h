/* What the agent in a process can do, for `doctor`. The action itself is in action.h. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct shed_status {
	bool loaded;
	unsigned int loops; /* that may be shed */
	/* Why some loop may not be, as a phrase. Never NULL if the agent is loaded and none may. */
	const char *refusal;
};

/* Needs the privilege to open /proc/PID/map_files. */
struct shed_status shed_inspect(pid_t pid);
