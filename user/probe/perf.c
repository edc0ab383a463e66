#include "probe/perf.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RING_BYTES ((size_t)256 * 1024)
/*
 * The kernel stops after this many samples that have not been taken. So the thread is left alone if
 * loopwatch is stopped, or if a sample takes the machine longer than the period.
 */
#define SAMPLES_AHEAD 3
#define STACK_BYTES 65528 /* the most that the kernel takes */

/* Where each register of a sample goes, in the order in which the kernel writes them. */
enum {
	PC = -1
};
#ifdef __x86_64__
#define REGISTER_MASK (((1ULL << (PERF_REG_X86_IP + 1)) - 1) | 0xffULL << PERF_REG_X86_R8)
static const int dwarf_numbers[] = { 0, 3, 2, 1, 4, 5, 6, 7, PC, 8, 9, 10, 11, 12, 13, 14, 15 };
#define DWARF_NUMBER(i) dwarf_numbers[i]
#else
#define REGISTER_MASK ((1ULL << (PERF_REG_ARM64_PC + 1)) - 1)
#define DWARF_NUMBER(i) ((i) == PERF_REG_ARM64_PC ? PC : (i))
#endif

struct perf {
	int fd;
	uint64_t period_ns;
	struct perf_event_mmap_page *control;
};

static int event_open(pid_t tid, uint64_t period_ns)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.disabled = 1,
		.sample_period = period_ns,
		.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_STACK_USER,
		.sample_regs_user = REGISTER_MASK,
		.sample_stack_user = STACK_BYTES,
		.sample_max_stack = CAPTURE_KERNEL_DEPTH,
		.exclude_callchain_user = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.wakeup_events = 1,
	};
	int fd = syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int perf_warm_up(void)
{
	return event_open(getpid(), INT32_MAX);
}

int perf_open(pid_t tid, uint64_t period_ns, struct perf **out)
{
	int fd = event_open(tid, period_ns), err;
	void *ring;

	if (fd < 0)
		return fd;
	ring = mmap(NULL, getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED) {
		err = -errno;
		close(fd);
		return err;
	}
	ioctl(fd, PERF_EVENT_IOC_REFRESH, SAMPLES_AHEAD);
	*out = g_new(struct perf, 1);
	**out = (struct perf){ .fd = fd, .period_ns = period_ns, .control = ring };
	return 0;
}

void perf_close(struct perf *perf)
{
	if (!perf)
		return;
	munmap(perf->control, getpagesize() + RING_BYTES);
	close(perf->fd);
	g_free(perf);
}

int perf_fd(const struct perf *perf)
{
	return perf->fd;
}

void perf_keep_going(struct perf *perf, uint64_t period_ns)
{
	/* The kernel's stop takes effect a moment after its cause, and can undo a refresh. */
	if (perf->control->data_tail ==
	    __atomic_load_n(&perf->control->data_head, __ATOMIC_ACQUIRE))
		ioctl(perf->fd, PERF_EVENT_IOC_ENABLE, 0);
	if (period_ns >= perf->period_ns * 3 / 2 &&
	    !ioctl(perf->fd, PERF_EVENT_IOC_PERIOD, &period_ns))
		perf->period_ns = period_ns;
}

/* Copies from a position in the ring, and moves it on. */
static void take(const struct perf *perf, uint64_t *position, void *to, size_t size)
{
	const char *ring = (const char *)perf->control + perf->control->data_offset;
	size_t offset = *position % RING_BYTES, first = MIN(size, RING_BYTES - offset);

	memcpy(to, ring + offset, first);
	memcpy((char *)to + first, ring, size - first);
	*position += size;
}

static uint64_t take_word(const struct perf *perf, uint64_t *position)
{
	uint64_t word;

	take(perf, position, &word, sizeof(word));
	return word;
}

static void take_kernel_stack(const struct perf *perf, uint64_t *position, struct capture *capture)
{
	capture->kernel_depth = 0;
	for (uint64_t left = take_word(perf, position); left; left--) {
		uint64_t address = take_word(perf, position);

		if (address < PERF_CONTEXT_MAX && capture->kernel_depth < CAPTURE_KERNEL_DEPTH)
			capture->kernel[capture->kernel_depth++] = address;
	}
}

static bool take_sample(const struct perf *perf, uint64_t position, struct perf_sample *sample,
			struct capture *capture)
{
	uint64_t room, used, used_position;
	void *stack;

	sample->time_ns = take_word(perf, &position);
	sample->period_ns = perf->period_ns;
	take_kernel_stack(perf, &position, capture);
	if (take_word(perf, &position) != PERF_SAMPLE_REGS_ABI_64)
		return false;
	for (int i = 0; i < __builtin_popcountll(REGISTER_MASK); i++)
		*(DWARF_NUMBER(i) == PC ? &capture->pc : &capture->regs[DWARF_NUMBER(i)]) =
			take_word(perf, &position);

	room = take_word(perf, &position);
	used_position = position + room;
	used = room ? take_word(perf, &used_position) : 0;
	if (!used)
		return false;
	stack = g_malloc(used);
	take(perf, &position, stack, used);
	capture->stack = g_bytes_new_take(stack, used);
	return true;
}

bool perf_next(struct perf *perf, struct perf_sample *sample, struct capture *capture)
{
	struct perf_event_mmap_page *control = perf->control;
	uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	bool found = false;

	while (!found && control->data_tail != head) {
		uint64_t position = control->data_tail;
		struct perf_event_header header;

		take(perf, &position, &header, sizeof(header));
		found = header.type == PERF_RECORD_SAMPLE &&
			take_sample(perf, position, sample, capture);
		capture->in_kernel =
			(header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
		__atomic_store_n(&control->data_tail, control->data_tail + header.size,
				 __ATOMIC_RELEASE);
		if (header.type == PERF_RECORD_SAMPLE)
			ioctl(perf->fd, PERF_EVENT_IOC_REFRESH, 1);
	}
	return found;
}
