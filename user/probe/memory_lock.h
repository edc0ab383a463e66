/*
 * Reading a process's memory, or its list of mappings, waits for its mmap_lock and cannot be
 * interrupted. A thread that holds the lock on a hung mount would keep the reader for good.
 */
#pragma once

#include "probe/probe.h"

struct memory_lock {
	struct probe *probe;
	uint64_t mm; /* as in a snapshot */
};

/* Whether a read would not have to wait at all. */
bool memory_lock_is_free(struct memory_lock lock);
/*
 * Whether a read would wait at most for a thread that is at work, as in a fork. Gives any other
 * holder a moment to let go, but only once.
 */
bool memory_lock_await(struct memory_lock lock);
/* The same for a thread's address space. True if it is gone, or if `probe` is NULL. */
bool memory_lock_await_thread(struct probe *probe, pid_t tid);
