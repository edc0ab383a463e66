#include "probe/memory_lock.h"

#include <unistd.h>

#include "probe/inspect.h"
#include "probe/internal.h"

#define FIRST_PAUSE_US 25
#define LAST_PAUSE_US 25600

static int look(struct memory_lock lock)
{
	return probe_run(lock.probe->bpf->progs.inspect_memory_lock, lock.mm);
}

bool memory_lock_is_free(struct memory_lock lock)
{
	return look(lock) == PROBE_LOCK_FREE;
}

bool memory_lock_await(struct memory_lock lock)
{
	_Atomic uint64_t *given_up = &lock.probe->given_up[lock.mm % STUCK_LOCKS];

	for (useconds_t pause_us = FIRST_PAUSE_US; look(lock) == PROBE_LOCK_STUCK; pause_us *= 2) {
		if (*given_up == lock.mm || pause_us > LAST_PAUSE_US) {
			*given_up = lock.mm;
			return false;
		}
		usleep(pause_us);
	}
	if (*given_up == lock.mm)
		*given_up = 0;
	return true;
}

bool memory_lock_await_thread(struct probe *probe, pid_t tid)
{
	struct probe_snapshot snapshot;

	return !probe || inspect_thread(probe, tid, 0, &snapshot) ||
	       memory_lock_await((struct memory_lock){ probe, snapshot.mm });
}
