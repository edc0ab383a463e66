/* What every test server needs. A failure ends the server with a message. */
#pragma once

#include <stdint.h>
#include <time.h>

/* Returns `result`, which is that of a call that sets errno and returns a negative on failure. */
long server_check(long result, const char *what);
#define CHECK(call) server_check(call, #call)

/* Listens on a free loopback port, and prints "listening on PORT", which the harness waits for. */
int server_listen(void);

long server_number(const char *text);
uint64_t server_now_ns(void);
void server_sleep_ms(long ms);

/* Computes for `us` by the clock. A macro, so that the time is spent on its caller's own line. */
#define COMPUTE_US(us)                                                                \
	do {                                                                          \
		uint64_t until_ns = server_now_ns() + (us)*UINT64_C(1000);            \
		volatile uint64_t hash = 0;                                           \
		struct timespec now;                                                  \
                                                                                      \
		do {                                                                  \
			for (int step = 0; step < 2000; step++)                       \
				hash = (hash ^ step) * UINT64_C(0x100000001b3);       \
			clock_gettime(CLOCK_MONOTONIC, &now);                         \
		} while (now.tv_sec * UINT64_C(1000000000) + now.tv_nsec < until_ns); \
	} while (0)
#define COMPUTE_MS(ms) COMPUTE_US((ms)*1000)
