/* Makes this process look to user/act/shed.c like one with an agent, whose block a test writes. */
#pragma once

#include <fcntl.h>
#include <loopwatch_block.h>
#include <sys/mman.h>
#include <unistd.h>

#include "act/action.h"

#define FAKE_EPFD 5
#define FAKE_TID 100

static inline int fake_agent_memfd(off_t size, int seals)
{
	int fd = memfd_create(LOOPWATCH_BLOCK_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct loopwatch_block block = {
		.magic = LOOPWATCH_BLOCK_MAGIC,
		.version = LOOPWATCH_BLOCK_VERSION,
		.epfd = FAKE_EPFD,
		.threads = { { .tid = FAKE_TID, .iteration = 7 } },
	};

	g_assert(write(fd, &block, sizeof(block)) == sizeof(block));
	g_assert(!ftruncate(fd, size) && !fcntl(fd, F_ADD_SEALS, seals));
	return fd;
}

static inline struct loopwatch_block *fake_agent_block(void)
{
	int fd = fake_agent_memfd(sizeof(struct loopwatch_block), F_SEAL_SHRINK);
	void *block = mmap(NULL, sizeof(struct loopwatch_block), PROT_READ | PROT_WRITE, MAP_SHARED,
			   fd, 0);

	close(fd);
	return block;
}

static inline struct action_loop fake_agent_loop(void)
{
	static const struct rule rule = { .shed = true };

	return (struct action_loop){ .rule = &rule, .pid = getpid(), .fd = FAKE_EPFD };
}

static inline bool fake_agent_stall_lasts(const struct alarm *alarm)
{
	return true;
}
