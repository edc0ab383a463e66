/* One moment of one thread, as raw material for a stack. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The general registers, by their DWARF numbers. */
#if defined(__x86_64__)
enum {
	CAPTURE_FP = 6,
	CAPTURE_SP = 7,
	CAPTURE_REGS = 16
};
#elif defined(__aarch64__)
enum {
	CAPTURE_FP = 29,
	CAPTURE_LR = 30,
	CAPTURE_SP = 31,
	CAPTURE_REGS = 32
};
#else
#error "loopwatch supports x86-64 and arm64"
#endif

#define CAPTURE_KERNEL_DEPTH 48

struct capture {
	pid_t tid;
	pid_t own_tid; /* as the thread's own PID namespace numbers it */
	uint64_t tls; /* the thread pointer: fs base or tpidr_el0 */
	uint64_t pc;
	uint64_t regs[CAPTURE_REGS];
	bool in_kernel; /* the thread was in a system call or a fault, or off its CPU */
	unsigned int kernel_depth;
	uint64_t kernel[CAPTURE_KERNEL_DEPTH]; /* innermost first */
	GBytes *stack; /* up to 64 KB from regs[CAPTURE_SP] up, copied at that moment */

	/* Set by space_capture(). */
	GBytes *runtime; /* a runtime's own notes on its frames, or NULL */
	bool late; /* the thread had long moved on by then: only what the copy confirms counts */
	pid_t lock_holder; /* own_tid of another thread that holds the interpreter's lock, or 0 */
};

static inline void capture_clear(struct capture *capture)
{
	g_clear_pointer(&capture->stack, g_bytes_unref);
	g_clear_pointer(&capture->runtime, g_bytes_unref);
}
