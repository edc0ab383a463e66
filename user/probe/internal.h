/* What probe.c shares with the other users of its programs. */
#pragma once

#include <glib.h>
#include <loopwatch_inspect.h>
#include <pthread.h>

#include "loops.skel.h"
#include "probe/probe.h"

#define STUCK_LOCKS 61 /* a prime, since addresses are aligned */

struct probe {
	struct loops_bpf *bpf;
	struct ring_buffer *ring;
	struct probe_thread *slots;
	probe_event_handler *handler;
	void *handler_arg;
	pthread_mutex_t query_lock;
	GPtrArray *hooks; /* the links that it has handed over to */
	_Atomic uint64_t given_up[STUCK_LOCKS]; /* memory locks that have been waited for in vain */
};

enum probe_hooks {
	PROBE_FENTRY, /* no other system call pays for these */
	PROBE_CALL_EVENTS, /* the tracepoints of single calls: each takes some 60 ms to remove */
};

/* Replaces the hook that every system call passes. On failure that one stays. */
int probe_hand_over(struct probe *probe, enum probe_hooks hooks);

/* Runs a raw_tp program on this thread. Returns its result, or -errno. */
int probe_run(const struct bpf_program *program, uint64_t argument);

/* Tells the probes which PID and time namespaces are ours. */
int inspect_calibrate(struct probe *probe);
