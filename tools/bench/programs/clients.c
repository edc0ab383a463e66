/*
 * Keeps one request in flight on each connection, and prints how many were answered. A reply must
 * arrive in one piece. Usage: clients PORT CONNECTIONS MS REQUEST
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "../../../tests/servers/common/server.h"

#define BATCH 64

static int connect_to(long port)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = CHECK(socket(AF_INET, SOCK_STREAM, 0));

	CHECK(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

static long exchange_until(uint64_t end_ns, int epoll, long in_flight, const char *request)
{
	long answered = 0;

	while (in_flight) {
		struct epoll_event events[BATCH];
		int ready = CHECK(epoll_wait(epoll, events, BATCH, -1));
		char reply[4096];

		for (int i = 0; i < ready; i++, answered++) {
			if (CHECK(read(events[i].data.fd, reply, sizeof(reply))) == 0)
				errx(1, "the server hung up");
			if (server_now_ns() < end_ns)
				CHECK(write(events[i].data.fd, request, strlen(request)));
			else
				in_flight--;
		}
	}
	return answered;
}

int main(int argc, char **argv)
{
	int epoll = CHECK(epoll_create1(0));
	uint64_t end_ns;

	if (argc != 5)
		errx(2, "usage: clients PORT CONNECTIONS MS REQUEST");
	for (long left = server_number(argv[2]); left; left--) {
		struct epoll_event event = { EPOLLIN,
					     { .fd = connect_to(server_number(argv[1])) } };

		CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, event.data.fd, &event));
		CHECK(write(event.data.fd, argv[4], strlen(argv[4])));
	}
	end_ns = server_now_ns() + server_number(argv[3]) * 1000000;
	printf("%ld\n", exchange_until(end_ns, epoll, server_number(argv[2]), argv[4]));
}
