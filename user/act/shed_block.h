/* loopwatch's end of the agent's block. The target can write anything in it, at any moment. */
#pragma once

#include <loopwatch_block.h>
#include <stdbool.h>
#include <sys/types.h>

/* What the agent did about one thread's iteration. */
struct shed_outcome {
	bool relieved;
	uint64_t events;
	unsigned int spares;
};

struct shed_scan {
	bool loaded; /* the agent is */
	const char *problem; /* why some block could not be used, or NULL */
};

/* Returns NULL unless `fd` is a block that the target cannot make loopwatch fault on. */
struct loopwatch_block *shed_block_map(int fd);
void shed_block_unmap(struct loopwatch_block *block); /* takes NULL */

/*
 * Calls `visit` with each of a process's blocks, which it then owns. This waits for the target's
 * mmap_lock, so the watchdog must not call it.
 */
struct shed_scan shed_block_scan(pid_t pid, void (*visit)(struct loopwatch_block *block, void *arg),
				 void *arg);

/* Whether the agent is still using it. */
bool shed_block_is_live(const struct loopwatch_block *block);
/* NULL if the block does not list that thread. */
struct loopwatch_thread *shed_block_thread(struct loopwatch_block *block, pid_t own_tid);
void shed_block_raise(struct loopwatch_block *block, struct loopwatch_thread *thread,
		      uint32_t iteration);
/* Leaves *outcome alone unless spares stood in for the thread in that iteration. */
void shed_block_read_outcome(const struct loopwatch_thread *thread, uint32_t iteration,
			     struct shed_outcome *outcome);

/* Why the loop is never shed, and why it is not just now. NULL if nothing is in the way. */
const char *shed_block_refusal(const struct loopwatch_block *block);
const char *shed_block_obstacle(const struct loopwatch_block *block);
