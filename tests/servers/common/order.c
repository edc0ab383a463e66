#include "order.h"

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server.h"

#define CLIENTS 12
#define MAX_PIPELINE 8
#define REQUESTS_PER_STALL 100
#define BURSTS_PER_CONNECTION 60
#define PATIENCE_S 30

#define ADD(counter, n) atomic_fetch_add_explicit(&(counter), n, memory_order_relaxed)

static struct sockaddr_in address;
static long share;
static atomic_long served, shed, stalls, overlaps, stalled_now, clients_left = CLIENTS;

void order_enter(struct order_tree *tree)
{
	if (ADD(tree->inside, 1))
		errx(1, "a tree is running on two threads");
	tree->handlers++;
}

void order_leave(struct order_tree *tree)
{
	tree->handlers++;
	ADD(tree->inside, -1);
}

void order_serve(const struct order_request *request, uint32_t *expected)
{
	if (request->number != *expected)
		errx(1, "request %u came in place of %u", request->number, *expected);
	if (request->stall_us) {
		ADD(stalls, 1);
		if (ADD(stalled_now, 1))
			ADD(overlaps, 1);
		usleep(request->stall_us);
		ADD(stalled_now, -1);
	}
	++*expected;
	ADD(served, 1);
	ADD(shed, gettid() != getpid());
}

static int connect_to_server(void)
{
	int fd = CHECK(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)), on = 1;
	struct timeval patience = { .tv_sec = PATIENCE_S };

	CHECK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	CHECK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)));
	CHECK(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

/* Each request is a packet of its own, so that some arrive while an earlier one stalls. */
static void send_burst(int fd, uint32_t first, uint32_t count, unsigned int *seed)
{
	for (uint32_t number = first; number < first + count; number++) {
		struct order_request request = { number, 0 };

		if (rand_r(seed) % REQUESTS_PER_STALL == 0)
			request.stall_us = 500 + rand_r(seed) % 5000;
		CHECK(write(fd, &request, sizeof(request)));
	}
	for (uint32_t number = first; number < first + count; number++) {
		struct order_request reply;

		if (recv(fd, &reply, sizeof(reply), MSG_WAITALL) != sizeof(reply))
			errx(1, "request %u was lost", number);
		if (reply.number != number)
			errx(1, "reply %u came in place of %u", reply.number, number);
	}
}

static void *run_client(void *arg)
{
	unsigned int seed = (uintptr_t)arg;

	for (long left = share; left > 0;) {
		int fd = connect_to_server();
		uint32_t next = 0;

		do {
			uint32_t count = 1 + rand_r(&seed) % MAX_PIPELINE;

			send_burst(fd, next, count, &seed);
			next += count;
		} while (next < left && rand_r(&seed) % BURSTS_PER_CONNECTION);
		left -= next;
		close(fd);
	}
	if (--clients_left)
		return NULL;
	printf("{\"served\": %ld, \"shed\": %ld, \"stalls\": %ld, \"overlaps\": %ld}\n", served,
	       shed, stalls, overlaps);
	exit(0);
}

void order_start(int listener, long requests)
{
	socklen_t size = sizeof(address);
	int on = 1;

	CHECK(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	CHECK(getsockname(listener, (struct sockaddr *)&address, &size));
	share = (requests + CLIENTS - 1) / CLIENTS;
	for (uintptr_t seed = 1; seed <= CLIENTS; seed++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, run_client, (void *)seed))
			errx(1, "cannot start a client");
		pthread_detach(thread);
	}
}
