/* What probe.c shares with inspect.c. */
#pragma once

#include <glib.h>
#include <loopwatch_inspect.h>
#include <pthread.h>

#include "loops.skel.h"
#include "probe/probe.h"

struct probe {
	struct loops_bpf *bpf;
	struct ring_buffer *ring;
	struct probe_thread *slots;
	probe_event_handler *handler;
	void *handler_arg;
	pthread_mutex_t query_lock;
	bool fentry;
	GPtrArray *call_links;
};

/* Tells the probes which PID and time namespaces are ours. */
int inspect_calibrate(struct probe *probe);
