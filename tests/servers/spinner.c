/*
 * Spins from its first connection on. Usage: spinner writable | emfile
 *
 * "writable" asks for EPOLLOUT and never writes. "emfile" has no descriptor left for accept().
 */
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/server.h"

int main(int argc, char **argv)
{
	int epoll = CHECK(epoll_create1(0));
	int listener = server_listen();
	struct epoll_event event = { .events = EPOLLIN, .data.fd = listener };

	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, listener, &event));
	if (strcmp(argv[argc - 1], "emfile") == 0)
		CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ listener + 1, listener + 1 }));

	for (;;) {
		CHECK(epoll_wait(epoll, &event, 1, -1));
		if (event.data.fd != listener)
			continue;
		event = (struct epoll_event){ EPOLLOUT, { .fd = accept(listener, NULL, NULL) } };
		if (event.data.fd >= 0)
			CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, event.data.fd, &event));
	}
}
