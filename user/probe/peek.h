/*
 * Copies from a target's memory. That can wait, as memory_lock.h says, so the watchdog never does
 * it. The target is not stopped: callers check afterwards that it has not run.
 */
#pragma once

#include "probe/inspect.h"
#include "probe/memory_lock.h"
#include "stack/capture.h"

/*
 * For a system call's argument, whose page may be the very thing that the thread waits for. Stops
 * at a page that is not in memory, and returns the bytes read. The caller has looked at the lock.
 */
size_t peek_resident(pid_t tid, uint64_t address, void *buffer, size_t size);

/* The capture of a thread that is off its CPU. */
bool peek_capture(struct probe *probe, const struct probe_snapshot *snapshot,
		  struct capture *capture);
/* The capture that the probes copied. */
void capture_from_copy(const struct probe_stack *copy, pid_t tid, pid_t own_tid,
		       struct capture *capture);
/* Whether the thread has been off its CPU ever since the snapshot. */
bool peek_still(struct probe *probe, const struct probe_snapshot *snapshot);

/* What a poll or select in the target waits for: an array of struct pollfd, or NULL for others. */
GArray *peek_poll_set(struct probe *probe, pid_t tid, const struct probe_wait *wait);
/* The files that a wait watches, as an array of struct probe_file, given that set. */
GArray *watched_files(struct probe *probe, pid_t pid, pid_t tid, const struct probe_wait *wait,
		      const GArray *poll_set);
