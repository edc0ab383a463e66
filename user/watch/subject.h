/* Works out what a blocked thread is waiting for, while it still is. On the sampler. */
#pragma once

#include "probe/peek.h"
#include "watch/mailbox.h"

/* The part of the target's memory that names it, which must be read while the thread sleeps. */
struct subject {
	GArray *poll_set;
	char *path;
	pid_t lock_owner; /* as its own PID namespace numbers it */
};

struct subject subject_peek(struct probe *probe, const struct probe_snapshot *snapshot);
void subject_clear(struct subject *subject);

/* Fills in the sample's scene, resource, child and wait. */
void subject_describe(struct probe *probe, const struct episode *episode,
		      const struct probe_snapshot *snapshot, const struct subject *subject,
		      struct sample *sample);

/* One of a thread's descriptors, as a record's `resource`. */
char *file_name(struct probe *probe, pid_t tid, const struct probe_file *file);
