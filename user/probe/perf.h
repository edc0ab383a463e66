/* Samples a thread while it runs. The kernel copies registers and stack in the timer interrupt. */
#pragma once

#include "stack/capture.h"

#define PERF_ADVICE \
	"Stalls that compute get no stack. Run with sudo, or with CAP_PERFMON and on Debian CAP_SYS_ADMIN."

struct perf;

/*
 * The kernel takes tens of milliseconds to set up its first such event. Holding this descriptor
 * keeps that out of the first stall. Returns it, or -errno if sampling is not allowed.
 */
int perf_warm_up(void);

/* Takes a sample after each `period_ns` of the thread's CPU time. */
int perf_open(pid_t tid, uint64_t period_ns, struct perf **out);
void perf_close(struct perf *perf); /* takes NULL */

/* Readable when there is a sample. */
int perf_fd(const struct perf *perf);
/* Call it now and then. Lengthens the period, if the change is worth a system call. */
void perf_keep_going(struct perf *perf, uint64_t period_ns);

struct perf_sample {
	uint64_t time_ns; /* on the kernel's own monotonic clock */
	uint64_t period_ns;
};

/* Fills in the registers and stacks of `capture` from the oldest sample, if there is one. */
bool perf_next(struct perf *perf, struct perf_sample *sample, struct capture *capture);
