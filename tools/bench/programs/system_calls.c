/* Prints the nanoseconds that getppid() takes, and those of an epoll_wait() that finds nothing. */
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "../../../tests/servers/common/server.h"

#define BATCHES 200
#define CALLS 2000

static int epoll;

static void call_getppid(void)
{
	getppid();
}

static void call_epoll_wait(void)
{
	struct epoll_event event;

	epoll_wait(epoll, &event, 1, 0);
}

/* The fastest batch is one that nothing interrupted. */
static double call_ns(void (*call)(void))
{
	uint64_t best_ns = UINT64_MAX;

	for (int batch = 0; batch < BATCHES; batch++) {
		uint64_t start_ns = server_now_ns(), length_ns;

		for (int i = 0; i < CALLS; i++)
			call();
		length_ns = server_now_ns() - start_ns;
		if (length_ns < best_ns)
			best_ns = length_ns;
	}
	return (double)best_ns / CALLS;
}

int main(void)
{
	epoll = CHECK(epoll_create1(0));
	printf("%.1f %.1f\n", call_ns(call_getppid), call_ns(call_epoll_wait));
}
