/*
 * Looks at threads and descriptors through the kernel's eyes. Nothing here touches the target or
 * waits for it, and any thread may ask. A `pid` or `tid` of 0 stands for all.
 */
#pragma once

#include <glib.h>
#include <loopwatch_inspect.h>

#include "probe/probe.h"

/* With `fd` below 0, `file` describes the first argument of the thread's system call. */
int inspect_thread(struct probe *probe, pid_t tid, int fd, struct probe_snapshot *snapshot);
/* An array of struct probe_snapshot. */
GArray *inspect_threads(struct probe *probe, pid_t pid);

/* Arrays of struct probe_file. */

/* A thread's descriptors, with their registrations in the epoll `instance` if that is not 0. */
GArray *inspect_files(struct probe *probe, pid_t pid, pid_t tid, uint64_t instance);
/* Up to PROBE_MAX_READY of the files on an epoll instance's ready list, without their numbers. */
GArray *inspect_ready(struct probe *probe, pid_t tid, int fd);
/* The epoll instances of every watched process. */
GArray *inspect_instances(struct probe *probe);
GArray *inspect_pipe_ends(struct probe *probe, uint64_t inode);

/* Has the probes take up watched threads that sleep in a wait, or a verdict on that wait. */
void inspect_adopt(struct probe *probe, pid_t pid, pid_t tid);
/* Has the probes treat a thread as the loop of the epoll instance `fd`, stalled since then. */
void inspect_presume_stalled(struct probe *probe, pid_t tid, int fd, uint64_t since_ns);
