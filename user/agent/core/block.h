/* The agent's end of the shared block. */
#pragma once

#include <loopwatch_block.h>

/* If the kernel refuses a memfd the block is private, and serves the agent's own watchdog only. */
struct loopwatch_block *block_create(int epfd);
/* Tells loopwatch to let go of it too. */
void block_destroy(struct loopwatch_block *block);
/* For a forked child, whose parent still uses it. */
void block_unmap(struct loopwatch_block *block);

void block_wake(struct loopwatch_block *block);
/* Until `wake` is no longer `seen`, or until a CLOCK_MONOTONIC deadline other than 0. */
void block_sleep(struct loopwatch_block *block, uint32_t seen, uint64_t deadline_ns);

/* Says why the loops that have no block are not shed. The first reason stands. Keeps errno. */
void block_post_refusal(enum loopwatch_reason reason);
