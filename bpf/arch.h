/* A task's saved user registers. */
#pragma once

#include <asm/unistd.h>
#include <loopwatch_probe.h>

#include "kernel.h"

static __always_inline struct pt_regs *user_regs(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

#ifdef __TARGET_ARCH_x86

#define SYSCALL_PREFIX "__x64_sys_"

#define REGS_SYSCALL(r) ((int)(r)->orig_ax)
#define REGS_IP(r) ((r)->ip)
#define REGS_ARG0(r) ((r)->di)
#define REGS_ARG1(r) ((r)->si)
#define REGS_ARG2(r) ((r)->dx)
#define REGS_ARG3(r) ((r)->r10)
#define REGS_ARG4(r) ((r)->r8)
#define REGS_ARG5(r) ((r)->r9)

/* A 32-bit program numbers its system calls differently. */
static __always_inline bool regs_are_native(struct pt_regs *regs)
{
	return (__u16)BPF_CORE_READ(regs, cs) == 0x33;
}

static __always_inline void regs_copy(struct task_struct *task, struct probe_regs *out)
{
	struct pt_regs *r = user_regs(task);
	__u64 *to = out->dwarf;

	to[0] = r->ax, to[1] = r->dx, to[2] = r->cx, to[3] = r->bx;
	to[4] = r->si, to[5] = r->di, to[6] = r->bp, to[7] = r->sp;
	to[8] = r->r8, to[9] = r->r9, to[10] = r->r10, to[11] = r->r11;
	to[12] = r->r12, to[13] = r->r13, to[14] = r->r14, to[15] = r->r15;
	out->pc = r->ip;
	out->tls = task->thread.fsbase;
}

#else

#define SYSCALL_PREFIX "__arm64_sys_"

#define REGS_SYSCALL(r) ((r)->syscallno)
#define REGS_IP(r) ((r)->pc)
#define REGS_ARG0(r) ((r)->orig_x0)
#define REGS_ARG1(r) ((r)->regs[1])
#define REGS_ARG2(r) ((r)->regs[2])
#define REGS_ARG3(r) ((r)->regs[3])
#define REGS_ARG4(r) ((r)->regs[4])
#define REGS_ARG5(r) ((r)->regs[5])

static __always_inline bool regs_are_native(struct pt_regs *regs)
{
	return !(BPF_CORE_READ(regs, pstate) & 0x10);
}

static __always_inline void regs_copy(struct task_struct *task, struct probe_regs *out)
{
	struct pt_regs *r = user_regs(task);

	bpf_probe_read_kernel(out->dwarf, 31 * sizeof(__u64), ADDRESS_OF(r, regs));
	out->dwarf[31] = r->sp;
	out->pc = r->pc;
	out->tls = task->thread.uw.tp_value;
}

#endif
