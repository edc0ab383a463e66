#include "act/shed_block.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/procfs.h"

#define BLOCK_PATH "/memfd:" LOOPWATCH_BLOCK_NAME " (deleted)"
/* More than the agent ever makes. */
#define MAX_BLOCKS 512

#define DENIED "loopwatch needs CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN to reach the agent"
#define OTHER_VERSION \
	"the agent is not of this version of loopwatch; restart the process with this one"

static const char *const reasons[LOOPWATCH_REASON_COUNT] = {
	[LOOPWATCH_REASON_OFF] = "LOOPWATCH_SHED is off",
	[LOOPWATCH_REASON_BAD_SETTING] =
		"a setting is malformed: LOOPWATCH_SHED takes libevent or off, LOOPWATCH_SPARES 0 to 63, and LOOPWATCH_WATCHDOG a duration of 1ms or more",
	[LOOPWATCH_REASON_NO_SPARES] = "LOOPWATCH_SPARES is 0",
	[LOOPWATCH_REASON_CONFLICT] =
		"a handler changed another tree's events while that tree was running, so shedding has stopped; group them",
	[LOOPWATCH_REASON_SHARED_LOOP] = "more than one thread waits on the epoll instance",
	[LOOPWATCH_REASON_UNKNOWN_DESCRIPTOR] =
		"the epoll instance was changed in a way that the agent cannot see",
	[LOOPWATCH_REASON_SPARE_CONFINED] =
		"a handler dropped privileges on a spare thread, so shedding has stopped",
	[LOOPWATCH_REASON_NO_ROOM] = "the agent ran out of memory, or of room in a table",
	[LOOPWATCH_REASON_EXITING] = "the process is exiting",
	[LOOPWATCH_REASON_LIBEVENT_ABSENT] =
		"the loop is not run by a shared libevent; one that is linked statically cannot be shed",
	[LOOPWATCH_REASON_LIBEVENT_VERSION] = "the agent knows only libevent 2.1.12",
	[LOOPWATCH_REASON_LIBEVENT_SYMBOLIC] =
		"libevent was linked with -Bsymbolic, which hides its calls from the agent",
	[LOOPWATCH_REASON_LIBEVENT_BACKEND] = "libevent is not using epoll",
	[LOOPWATCH_REASON_LIBEVENT_RPC] = "the program uses evrpc, which the agent does not cover",
	[LOOPWATCH_REASON_LIBEVENT_TLS] =
		"the program uses OpenSSL bufferevents, which the agent does not cover",
	[LOOPWATCH_REASON_LIBEVENT_RATE_GROUP] =
		"the program uses rate-limit groups, which tie its connections together",
	[LOOPWATCH_REASON_LIBEVENT_SHARED_BUFFER] =
		"the program shares evbuffers by reference or between threads, which the agent does not cover",
	[LOOPWATCH_REASON_NO_HANDLER] = "the loop is stalled outside any handler",
	[LOOPWATCH_REASON_IN_LIBRARY] = "the loop is stalled inside libevent itself",
	[LOOPWATCH_REASON_SPARES_BUSY] = "every spare is busy; raise LOOPWATCH_SPARES",
	[LOOPWATCH_REASON_NO_THREAD] = "the process may not start another thread",
	[LOOPWATCH_REASON_NO_DESCRIPTOR] = "the process may not open another descriptor",
	[LOOPWATCH_REASON_CONFINED] =
		"the loop's thread has dropped privileges since it last waited",
};

/* A file that could shrink, or one of huge pages, would let the target send loopwatch SIGBUS. */
static bool is_safe_to_map(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs filesystem;
	struct stat file;

	return seals >= 0 && seals & F_SEAL_SHRINK && !fstatfs(fd, &filesystem) &&
	       filesystem.f_type == TMPFS_MAGIC && !fstat(fd, &file) && S_ISREG(file.st_mode) &&
	       file.st_size == sizeof(struct loopwatch_block);
}

struct loopwatch_block *shed_block_map(int fd)
{
	struct loopwatch_block *block;

	if (!is_safe_to_map(fd))
		return NULL;
	block = mmap(NULL, sizeof(*block), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (block == MAP_FAILED)
		return NULL;
	if (shed_block_is_live(block))
		return block;
	shed_block_unmap(block);
	return NULL;
}

void shed_block_unmap(struct loopwatch_block *block)
{
	if (block)
		munmap(block, sizeof(*block));
}

/* Any file can be given a memfd's name, but not its device. This asks no FUSE server. */
static bool is_memfd(int pinned)
{
	int own = memfd_create("", MFD_CLOEXEC), flags = AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
	struct statx ours, theirs;
	bool same = !statx(own, "", flags, 0, &ours) && !statx(pinned, "", flags, 0, &theirs) &&
		    ours.stx_dev_major == theirs.stx_dev_major &&
		    ours.stx_dev_minor == theirs.stx_dev_minor;

	if (own >= 0)
		close(own);
	return same;
}

/* The agent is still filling it in, or has let go of it. */
static bool is_blank(int fd)
{
	uint32_t magic;

	return pread(fd, &magic, sizeof(magic), 0) != sizeof(magic) || !magic;
}

/*
 * The target may map something else there meanwhile. O_PATH pins it without opening a device or
 * waiting for a FUSE server, so that it can be checked first.
 */
static struct loopwatch_block *map_range(pid_t pid, const struct procfs_mapping *at,
					 const char **problem)
{
	g_autofree char *path =
		g_strdup_printf("/proc/%d/map_files/%lx-%lx", pid, at->start, at->end);
	int pinned = open(path, O_PATH | O_CLOEXEC), fd = -1;
	bool denied = pinned < 0 && (errno == EPERM || errno == EACCES);
	g_autofree char *self = g_strdup_printf("/proc/self/fd/%d", pinned);
	g_autofree char *name = g_file_read_link(self, NULL);
	struct loopwatch_block *block = NULL;

	if (name && g_str_equal(name, BLOCK_PATH) && is_memfd(pinned))
		fd = open(self, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd >= 0 && !is_blank(fd)) {
		block = shed_block_map(fd);
		if (!block)
			*problem = OTHER_VERSION;
	}
	if (fd >= 0)
		close(fd);
	if (pinned >= 0)
		close(pinned);
	if (denied)
		*problem = DENIED;
	return block;
}

struct shed_scan shed_block_scan(pid_t pid, void (*visit)(struct loopwatch_block *block, void *arg),
				 void *arg)
{
	g_autofree char *maps = procfs_read(pid, "maps", NULL);
	struct procfs_mapping mapping;
	struct shed_scan scan = { 0 };
	unsigned int blocks = 0;

	for (char *rest = maps; blocks < MAX_BLOCKS && procfs_next_mapping(&rest, &mapping);) {
		bool named = g_str_equal(mapping.name, BLOCK_PATH);
		struct loopwatch_block *block =
			named ? map_range(pid, &mapping, &scan.problem) : NULL;

		scan.loaded |= named || strstr(mapping.name, "/libloopwatch.so");
		blocks += named;
		if (block)
			visit(block, arg);
	}
	return scan;
}

bool shed_block_is_live(const struct loopwatch_block *block)
{
	return block->magic == LOOPWATCH_BLOCK_MAGIC && block->version == LOOPWATCH_BLOCK_VERSION;
}

struct loopwatch_thread *shed_block_thread(struct loopwatch_block *block, pid_t own_tid)
{
	for (unsigned int i = 0; own_tid && i < LOOPWATCH_BLOCK_THREADS; i++)
		if (block->threads[i].tid == own_tid)
			return &block->threads[i];
	return NULL;
}

void shed_block_raise(struct loopwatch_block *block, struct loopwatch_thread *thread,
		      uint32_t iteration)
{
	thread->alarm = iteration;
	block->wake++;
	syscall(SYS_futex, &block->wake, FUTEX_WAKE, 1);
}

void shed_block_read_outcome(const struct loopwatch_thread *thread, uint32_t iteration,
			     struct shed_outcome *outcome)
{
	struct shed_outcome read = { .relieved = thread->relieved == iteration };

	read.events = thread->events;
	read.spares = __builtin_popcountll(thread->spares);
	if (read.relieved && thread->relieved == iteration)
		*outcome = read;
}

static const char *explain(uint32_t reason)
{
	return reason < LOOPWATCH_REASON_COUNT ? reasons[reason] :
						 "the agent gave an unknown reason";
}

const char *shed_block_refusal(const struct loopwatch_block *block)
{
	return explain(block->refusal);
}

const char *shed_block_obstacle(const struct loopwatch_block *block)
{
	return explain(block->obstacle);
}
