/* Tells a thread that is stuck from one that is only kept from running, by /proc and cgroups. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct kill_sample {
	uint64_t time_ns; /* 0 if there is none */
	uint64_t running_ns;
	uint64_t runqueue_ns;
	bool runnable;
	int64_t throttlings; /* of its cgroup and all above it; -1 if they cannot be read */
};

/* What has been seen of one stall. It starts zeroed but for the ids. */
struct kill_guard {
	pid_t pid;
	pid_t tid;
	uint64_t observed_ns;
	uint64_t held_ns; /* seen stopped, traced or frozen */
	struct kill_sample older;
	struct kill_sample newer;
};

/* To be called several times a second while the stall lasts. */
void kill_guard_observe(struct kill_guard *guard, uint64_t now_ns);

/* Why the process must not be signalled at this moment, or NULL. */
const char *kill_guard_objection(const struct kill_guard *guard, uint64_t now_ns);
