/*
 * The sampler: copies stacks and looks at descriptors while an episode lasts. It keeps what it has
 * taken until the episode is a stall, so one that ends in time costs the analyst nothing.
 */
#pragma once

#include "probe/probe.h"
#include "watch/watchdog.h"

struct sampler {
	struct probe *probe;
	struct watchdog *watchdog;
	struct mailbox in;
	struct mailbox *out;
	GQueue samplings;
	uint64_t census_after_ns;
	_Atomic uint64_t lost_samples;
};

/* The thread. It ends after MESSAGE_STOP. */
void *sampler_run(void *sampler);

/* The watched files of the thread's loop. */
GArray *loop_files(struct probe *probe, const struct thread *thread);
/* Those on its ready list, if it has too many to list at real-time priority. Else NULL. */
GArray *loop_ready_files(struct probe *probe, const struct thread *thread);
/* Sets the thread's spin_since_ns, and ask_after_ns to when the next look is due. */
void spin_look(struct probe *probe, struct thread *thread);
