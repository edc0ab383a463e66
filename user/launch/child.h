/* A command that is forked first and run later, so that it is watched from its first step. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The statuses that a shell gives a command that it cannot start. */
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

struct child {
	pid_t pid;
	int gate_fd; /* -1 once it has been released */
	char **siblings; /* PIDs of children that loopwatch inherited from a shell */
	bool ended;
	int status; /* as a shell would give it, once it has ended */
};

/*
 * Forks a process that waits for child_release(), and exits if loopwatch does so first. Call it
 * before any thread is started. Under sudo the command runs as the calling user. If it fails, the
 * reason has been printed and `status` is set.
 */
int child_fork(struct child *child, char **argv, char **environment);
void child_release(struct child *child);

/* Collects its status if it has ended, and says whether it has. */
bool child_ended(struct child *child);
/* Whether processes that it started have outlived it. SIGCHLD comes when that may change. */
bool child_left_orphans(struct child *child);
void child_signal(const struct child *child, int signal);

/*
 * Frees it. If it has not ended, ends it, with SIGTERM and then SIGKILL if it has been released.
 * Dying of these counts as success.
 */
void child_end(struct child *child);
