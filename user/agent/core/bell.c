#include "bell.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "descriptor.h"
#include "real.h"
#include "registry.h"

static atomic_uint suspensions;

void bell_suspend(void)
{
	suspensions++;
}

void bell_resume(void)
{
	suspensions--;
}

void bell_remove(struct loop *loop)
{
	for (int bell = BELL_WAKE; bell <= BELL_RECALL; bell++) {
		if (loop->bells[bell] >= 0)
			raw_syscall(SYS_close, loop->bells[bell]);
		loop->bells[bell] = -1;
	}
}

static bool create(struct loop *loop, enum bell bell)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	loop->bells[bell] = fd;
	registry_note_user(fd, loop);
	return fd >= 0 && fd < REGISTRY_FDS;
}

bool bell_install(struct loop *loop)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET,
				     .data.u64 = DESCRIPTOR_BELL_TOKEN };

	if (bell_installed(loop))
		return true;
	if (suspensions || loop->epfd < 0)
		return false;
	if (create(loop, BELL_WAKE) && create(loop, BELL_RECALL) &&
	    !LIBC(epoll_ctl)(loop->epfd, EPOLL_CTL_ADD, loop->bells[BELL_WAKE], &event))
		return true;
	bell_remove(loop);
	return false;
}

void bell_ring(struct loop *loop, enum bell bell)
{
	uint64_t one = 1;

	if (loop->block && bell_install(loop))
		raw_syscall(SYS_write, loop->bells[bell], &one, sizeof(one));
}

void bell_silence_recall(struct loop *loop)
{
	uint64_t count;

	if (bell_installed(loop))
		raw_syscall(SYS_read, loop->bells[BELL_RECALL], &count, sizeof(count));
}

/* The program's own close then fails with EBADF, as it would have without the agent. */
void bell_yield_range(struct loop *loop, unsigned int first, unsigned int last)
{
	for (int bell = BELL_WAKE; bell <= BELL_RECALL && bell_installed(loop); bell++) {
		unsigned int fd = loop->bells[bell];

		if (fd < first || fd > last)
			continue;
		bell_ring(loop, BELL_RECALL);
		bell_remove(loop);
	}
}
