/* Where a process lives: its cgroup and its container. */
#pragma once

#include <sys/types.h>

struct origin {
	char *cgroup; /* the path that says most: the unified one, or else systemd's */
	char *cpu_cgroup; /* the path in the hierarchy that has the CPU controller */
	char *container; /* the runtime's id, or else "pid:[INODE]"; NULL outside a container */
	pid_t container_pid; /* 0 outside a container */
};

/* Leaves NULL or 0 whatever cannot be read. */
void origin_read(pid_t pid, struct origin *origin);
void origin_clear(struct origin *origin);
