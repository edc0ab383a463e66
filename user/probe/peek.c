#include "probe/peek.h"

#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/procfs.h"
#include "stall/files.h"

#define PAGEMAP_PRESENT (1ULL << 63)
#define STACK_BYTES 65536
#define MAX_POLL_SET 65536
/* Up to this many descriptors are cheaper to ask about one by one than to list them all. */
#define FEW_FILES 4

static size_t peek(pid_t tid, uint64_t address, void *buffer, size_t size)
{
	struct iovec to = { buffer, size }, from = { (void *)address, size };
	ssize_t done = process_vm_readv(tid, &to, 1, &from, 1, 0);

	return MAX(done, 0);
}

size_t peek_resident(pid_t tid, uint64_t address, void *buffer, size_t size)
{
	size_t page_bytes = getpagesize(), resident = 0;
	int pagemap = procfs_open(tid, "pagemap");

	for (uint64_t page = address / page_bytes, entry; resident < size; page++) {
		if (pread(pagemap, &entry, sizeof(entry), page * sizeof(entry)) != sizeof(entry) ||
		    !(entry & PAGEMAP_PRESENT))
			break;
		resident = (page + 1) * page_bytes - address;
	}
	if (pagemap >= 0)
		close(pagemap);
	return resident ? peek(tid, address, buffer, MIN(size, resident)) : 0;
}

static void capture_init(struct capture *capture, const struct probe_regs *regs, pid_t tid,
			 pid_t own_tid)
{
	*capture = (struct capture){
		.tid = tid, .own_tid = own_tid, .tls = regs->tls, .pc = regs->pc, .in_kernel = true
	};
	memcpy(capture->regs, regs->dwarf, sizeof(capture->regs));
}

bool peek_capture(struct probe *probe, const struct probe_snapshot *snapshot,
		  struct capture *capture)
{
	void *stack = g_malloc(STACK_BYTES);
	size_t size = 0;

	capture_init(capture, &snapshot->regs, snapshot->self.tid, snapshot->self.own_tid);
	/* The kernel's frames of a preemption say nothing. */
	if (snapshot->state != PROBE_RUNQUEUE || snapshot->self.syscall >= 0)
		capture->kernel_depth = MIN(snapshot->kernel_depth, CAPTURE_KERNEL_DEPTH);
	memcpy(capture->kernel, snapshot->kernel, capture->kernel_depth * sizeof(uint64_t));

	if (memory_lock_await((struct memory_lock){ probe, snapshot->mm }))
		size = peek(capture->tid, capture->regs[CAPTURE_SP], stack, STACK_BYTES);
	if (!size) {
		g_free(stack);
		return false;
	}
	capture->stack = g_bytes_new_take(g_realloc(stack, size), size);
	return true;
}

void capture_from_copy(const struct probe_stack *copy, pid_t tid, pid_t own_tid,
		       struct capture *capture)
{
	capture_init(capture, &copy->regs, tid, own_tid);
	capture->stack = g_bytes_new(copy->bytes, MIN(copy->size, sizeof(copy->bytes)));
}

bool peek_still(struct probe *probe, const struct probe_snapshot *snapshot)
{
	struct probe_snapshot again;

	return !inspect_thread(probe, snapshot->self.tid, 0, &again) &&
	       again.state != PROBE_RUNNING && again.switches == snapshot->switches;
}

GArray *peek_poll_set(struct probe *probe, pid_t tid, const struct probe_wait *wait)
{
	size_t count = MIN(wait->count, MAX_POLL_SET);
	size_t size = wait->kind == PROBE_POLL ? count * sizeof(struct pollfd) : (count + 7) / 8;
	g_autofree void *bytes = NULL;
	GArray *set;

	if (wait->kind != PROBE_POLL && wait->kind != PROBE_SELECT)
		return NULL;
	if (!memory_lock_await_thread(probe, tid))
		return poll_set_parse(wait, NULL, 0);
	bytes = g_malloc(size);
	set = poll_set_parse(wait, bytes, peek(tid, wait->set, bytes, size));
	if (wait->write_set)
		poll_set_add_bits(set, bytes, peek(tid, wait->write_set, bytes, size), count,
				  POLLOUT);
	return set;
}

static GArray *few_files(struct probe *probe, pid_t tid, const GArray *poll_set)
{
	GArray *files = g_array_new(FALSE, FALSE, sizeof(struct probe_file));
	struct probe_snapshot snapshot;

	for (unsigned int i = 0; i < poll_set->len; i++) {
		int fd = g_array_index(poll_set, struct pollfd, i).fd;

		if (fd >= 0 && !inspect_thread(probe, tid, fd, &snapshot) && snapshot.file.type)
			g_array_append_val(files, snapshot.file);
	}
	return files;
}

GArray *watched_files(struct probe *probe, pid_t pid, pid_t tid, const struct probe_wait *wait,
		      const GArray *poll_set)
{
	GArray *files;

	if (poll_set && poll_set->len <= FEW_FILES)
		files = few_files(probe, tid, poll_set);
	else
		files = inspect_files(probe, pid, tid, wait->kind == PROBE_EPOLL ? wait->file : 0);
	files_keep_watched(files, wait, poll_set);
	return files;
}
