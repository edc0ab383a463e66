/* Reads a wait's arguments out of a system call's registers. */
#pragma once

#include <loopwatch_calls.h>
#include <loopwatch_mark.h>

#include "arch.h"
#include "files.h"

#define FD_SET_WORDS 16

/* The wait that a system call is, PROBE_NO_WAIT if it makes an instance, or else -1. */
static __always_inline int call_kind(long syscall)
{
	switch (syscall) {
#define X(name, kind)     \
	case __NR_##name: \
		return kind;
		FOR_EACH_CALL(X) /* NOLINT(bugprone-branch-clone) */
#undef X
	default:
		return -1;
	}
}

static __always_inline __u64 timespec_ns(__u64 address)
{
	__u64 time[2];

	if (!address || bpf_probe_read_user(time, sizeof(time), (void *)address))
		return PROBE_FOREVER;
	return time[0] * 1000000000 + time[1];
}

/* Finds the first descriptor of a poll, and whether there is another. */
__noinline int poll_first(struct probe_wait *wait)
{
	struct {
		__s32 fd;
		__u32 events;
	} set[8] = {};
	__u64 size;
	int found = 0;

	if (!wait)
		return 0;
	size = wait->count * sizeof(set[0]);
	if (size > sizeof(set))
		size = sizeof(set);
	if (bpf_probe_read_user(set, size, (void *)wait->set))
		return 0;
	for (__u32 i = 0; i < 8 && i < wait->count && found < 2; i++)
		if (set[i].fd >= 0 && !found++)
			wait->fd = set[i].fd;
	return found > 1 || wait->count > 8;
}

/* The same for select's read set. */
__noinline int select_first(struct probe_wait *wait)
{
	__u64 set[FD_SET_WORDS] = {}, size, word = 0;
	int fd = 0, words = 0;

	if (!wait)
		return 0;
	size = ((__u64)wait->count + 63) / 64 * 8;
	if (size > sizeof(set))
		size = sizeof(set);
	if (bpf_probe_read_user(set, size, (void *)wait->set))
		return 0;
	for (int i = 0; i < FD_SET_WORDS && words < 2; i++) {
		if (set[i] && !words++) {
			word = set[i];
			fd = i * 64;
		}
	}
	if (!word)
		return 0;
	/* The lowest bit's position, one binary digit at a time. */
	for (__u64 bit = word & -word, step = 32; step; step /= 2) {
		__u64 above = step & (__u64)(-(__s64)(bit >> step) >> 63);

		fd += above;
		bit >>= above;
	}
	wait->fd = fd;
	return words > 1 || (word & (word - 1));
}

static __always_inline __u64 registered_ring(struct task_struct *task, __u32 index)
{
	struct io_uring_task *rings = NULL;
	__u64 file = 0;

	if (!bpf_core_field_exists(rings->registered_rings) || index >= 16)
		return 0;
	rings = BPF_CORE_READ(task, io_uring);
	bpf_probe_read_kernel(&file, sizeof(file),
			      (struct file **)ADDRESS_OF(rings, registered_rings) + index);
	return file;
}

/* Reads what needs no user memory, so the task may be another than the running one. */
static __always_inline void wait_decode(struct task_struct *task, struct pt_regs *regs, int syscall,
					int kind, struct probe_wait *wait)
{
	*wait = (struct probe_wait){
		.sp = regs->sp,
		.timeout_ns = PROBE_FOREVER,
		.fd = -1,
		.kind = kind,
		.syscall = syscall,
	};
	if (kind == PROBE_POLL) {
		wait->set = REGS_ARG0(regs);
		wait->count = REGS_ARG1(regs);
	} else if (kind == PROBE_SELECT) {
		wait->count = REGS_ARG0(regs);
		wait->set = REGS_ARG1(regs);
		wait->write_set = REGS_ARG2(regs);
	} else if (kind == PROBE_IO_URING && (REGS_ARG3(regs) & IORING_ENTER_REGISTERED_RING)) {
		wait->file = registered_ring(task, REGS_ARG0(regs));
	} else {
		wait->fd = REGS_ARG0(regs);
		wait->file = file_of(task, wait->fd);
	}
	if (kind == PROBE_EPOLL && syscall != __NR_epoll_pwait2 && (int)REGS_ARG3(regs) >= 0)
		wait->timeout_ns = (__u32)REGS_ARG3(regs) * 1000000ULL;
}

/* Reads the rest, for the running task. Returns whether such a wait could be a loop's. */
static __always_inline bool wait_complete(struct task_struct *task, struct pt_regs *regs,
					  struct probe_wait *wait)
{
	bool several;

	if (wait->syscall == __NR_epoll_pwait2)
		wait->timeout_ns = timespec_ns(REGS_ARG3(regs));
	if (wait->kind != PROBE_POLL && wait->kind != PROBE_SELECT)
		return wait->file;

	several = wait->kind == PROBE_POLL ? poll_first(wait) : select_first(wait);
	wait->file = file_of(task, wait->fd);
	return several || file_listens(wait->file);
}
