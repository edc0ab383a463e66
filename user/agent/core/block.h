/* The agent's end of the shared block. */
#pragma once

#include <loopwatch_block.h>

/* NULL if the kernel refuses. */
struct loopwatch_block *block_create(int epfd);
void block_unmap(struct loopwatch_block *block);

void block_wake(struct loopwatch_block *block);
/* Until `wake` is no longer `seen`, or until a CLOCK_MONOTONIC deadline other than 0. */
void block_sleep(struct loopwatch_block *block, uint32_t seen, uint64_t deadline_ns);

/* Says why the loops that have no block are not shed. The first reason stands. Keeps errno. */
void block_post_refusal(enum loopwatch_reason reason);
