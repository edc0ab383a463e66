/* Units of time, and the clock that every *_ns timestamp is on. */
#pragma once

#include <poll.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define NEVER UINT64_MAX

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

static inline struct timespec clock_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S };
}

static inline struct timespec clock_time_left(uint64_t deadline_ns)
{
	uint64_t now_ns = clock_now_ns();

	return clock_timespec(deadline_ns > now_ns ? deadline_ns - now_ns : 0);
}

static inline void poll_until(struct pollfd *fds, size_t count, uint64_t deadline_ns)
{
	struct timespec timeout = clock_time_left(deadline_ns);

	ppoll(fds, count, deadline_ns == NEVER ? NULL : &timeout, NULL);
}
