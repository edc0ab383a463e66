/* Reads /proc/PID. A thread's id serves as well, for the facts of that thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The kernel keeps this many bytes of a process's name. */
#define PROCFS_COMM_MAX 15

struct procfs_stat {
	char comm[PROCFS_COMM_MAX + 1];
	char state;
	bool kernel_thread;
	bool exited; /* a zombie with no thread left */
	pid_t parent;
	uint64_t start_ticks;
};

struct procfs_mapping {
	uint64_t start, end, offset, inode;
	bool executable;
	char *name; /* a path, perhaps with " (deleted)"; a name such as "[vdso]"; or "" */
};

/* Fails, and says why, unless /proc numbers processes as our own PID namespace does. */
int procfs_check(void);

/* The whole file, with a NUL added, or NULL with errno set. `size` may be NULL. g_free() it. */
char *procfs_read(pid_t pid, const char *name, size_t *size);
int procfs_read_stat(pid_t pid, struct procfs_stat *stat);
/* open(), read-only; returns the descriptor or -errno. */
int procfs_open(pid_t pid, const char *name);
/* The inode of a namespace, such as "ns/net", or 0. */
uint64_t procfs_inode(pid_t pid, const char *name);

/* Takes a line off the front of *maps, the text of that file or NULL. False at the end. */
bool procfs_next_mapping(char **maps, struct procfs_mapping *mapping);

/*
 * The last number on the line of `text` that starts with `key` and a colon or a space, as in
 * /proc/PID/status and in cgroup files. -1 if there is none, or if `text` is NULL.
 */
int64_t procfs_field(const char *text, const char *key);

void procfs_each_process(void (*visit)(pid_t pid, void *arg), void *arg);
void procfs_each_thread(pid_t pid, void (*visit)(pid_t tid, void *arg), void *arg);
void procfs_each_descriptor(pid_t pid, void (*visit)(int fd, void *arg), void *arg);

/* 0 if the descriptor is no socket. Does not touch the file, whose file system may hang. */
uint64_t procfs_socket_inode(pid_t pid, int fd);
