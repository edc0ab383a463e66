/* Captures of a test's own child, taken with ptrace, so that stacks are tested without probes. */
#pragma once

#include <elf.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stack/runtime.h"

#define TRACEE_STACK_BYTES (64 << 10)

static inline void tracee_die_with_parent(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* Starts a command, and returns its PID once it has printed a line. */
static inline pid_t tracee_start(const char *const *argv)
{
	char byte = 0;
	int output;
	GPid pid;

	if (!g_spawn_async_with_pipes(
		    NULL, (char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH,
		    tracee_die_with_parent, NULL, &pid, NULL, &output, NULL, NULL))
		g_error("cannot start %s", argv[0]);
	while (byte != '\n')
		if (read(output, &byte, 1) != 1)
			g_error("%s printed no line", argv[0]);
	close(output);
	return pid;
}

static inline void tracee_end(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

static inline void tracee_read_registers(struct capture *capture)
{
	struct user_regs_struct r;

	ptrace(PTRACE_GETREGSET, capture->tid, NT_PRSTATUS, &(struct iovec){ &r, sizeof(r) });
#if defined(__x86_64__)
	const uint64_t regs[] = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp,
				  r.r8,	 r.r9,	r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 };

	memcpy(capture->regs, regs, sizeof(regs));
	capture->pc = r.rip;
	capture->tls = r.fs_base;
	capture->in_kernel = (int64_t)r.orig_rax >= 0;
#else
	memcpy(capture->regs, r.regs, sizeof(r.regs));
	capture->regs[CAPTURE_SP] = r.sp;
	capture->pc = r.pc;
	ptrace(PTRACE_GETREGSET, capture->tid, NT_ARM_TLS,
	       &(struct iovec){ &capture->tls, sizeof(capture->tls) });
#endif
}

static inline struct capture tracee_capture_next_stop(pid_t tid)
{
	struct capture capture = { .tid = tid, .own_tid = tid };
	struct iovec ours = { g_malloc(TRACEE_STACK_BYTES), TRACEE_STACK_BYTES }, theirs = ours;
	ssize_t size;

	waitpid(tid, NULL, __WALL);
	tracee_read_registers(&capture);
	theirs.iov_base = (void *)capture.regs[CAPTURE_SP];
	size = process_vm_readv(tid, &ours, 1, &theirs, 1, 0);
	capture.stack = g_bytes_new_take(ours.iov_base, MAX(size, 0));
	return capture;
}

/* Stops a thread of a child until tracee_resume(). Free the result with capture_clear(). */
static inline struct capture tracee_stop(pid_t tid)
{
	if (ptrace(PTRACE_SEIZE, tid, 0, 0) || ptrace(PTRACE_INTERRUPT, tid, 0, 0))
		g_error("cannot stop thread %d", tid);
	return tracee_capture_next_stop(tid);
}

/* Lets a stopped thread run one instruction. */
static inline struct capture tracee_step(pid_t tid)
{
	ptrace(PTRACE_SINGLESTEP, tid, 0, 0);
	return tracee_capture_next_stop(tid);
}

static inline void tracee_resume(pid_t tid)
{
	ptrace(PTRACE_DETACH, tid, 0, 0);
}

/* The stack of a thread right now, or NULL as from space_unwind(). */
static inline struct stack *tracee_stack(struct space *space, pid_t tid, enum space_detail detail)
{
	struct capture capture = tracee_stop(tid);
	struct stack *stack;

	space_prepare(space);
	space_capture(space, &capture);
	tracee_resume(tid);
	stack = space_unwind(space, &capture, detail);
	capture_clear(&capture);
	return stack;
}
