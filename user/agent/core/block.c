#include "block.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#include "real.h"
#include "settings.h"

#define BLOCK_SIZE sizeof(struct loopwatch_block)

static void *map_shared(void)
{
	void *block = MAP_FAILED;
	struct rlimit file_size;
	int fd;

	/* Growing a file past this limit raises SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &file_size) || file_size.rlim_cur < BLOCK_SIZE)
		return MAP_FAILED;
	fd = memfd_create(LOOPWATCH_BLOCK_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return MAP_FAILED;
	if (!ftruncate(fd, BLOCK_SIZE) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		block = mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	raw_syscall(SYS_close, fd);
	return block;
}

struct loopwatch_block *block_create(int epfd)
{
	struct loopwatch_block *block = map_shared();

	if (block == MAP_FAILED)
		return NULL;
	block->version = LOOPWATCH_BLOCK_VERSION;
	block->epfd = epfd;
	block->magic = LOOPWATCH_BLOCK_MAGIC;
	return block;
}

void block_unmap(struct loopwatch_block *block)
{
	munmap(block, BLOCK_SIZE);
}

void block_wake(struct loopwatch_block *block)
{
	block->wake++;
	raw_syscall(SYS_futex, &block->wake, FUTEX_WAKE, INT_MAX);
}

void block_sleep(struct loopwatch_block *block, uint32_t seen, uint64_t deadline_ns)
{
	struct timespec deadline = { deadline_ns / NS_PER_S, deadline_ns % NS_PER_S };

	raw_syscall(SYS_futex, &block->wake, FUTEX_WAIT_BITSET, seen,
		    deadline_ns ? &deadline : NULL, NULL, FUTEX_BITSET_MATCH_ANY);
}

/* This block never changes, so forked children may go on sharing it. */
void block_post_refusal(enum loopwatch_reason reason)
{
	static atomic_bool posted;
	struct loopwatch_block *block;
	int saved_errno;

	if (posted || atomic_exchange(&posted, true))
		return;
	saved_errno = errno;
	block = block_create(LOOPWATCH_ANY_LOOP);
	if (block)
		block->refusal = reason;
	errno = saved_errno;
}
