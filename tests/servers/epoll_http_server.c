/*
 * A plain epoll server that allows shedding. It serves common/pages.h over just enough HTTP: a
 * request must arrive in one piece.
 */
#include <loopwatch.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/pages.h"
#include "common/server.h"

static int epoll, listener;

static void watch(int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
}

static void handle_request(int fd)
{
	char request[1024], path[256], body[16], reply[128];
	ssize_t size = read(fd, request, sizeof(request) - 1);

	request[size > 0 ? size : 0] = '\0';
	if (sscanf(request, "GET %255s", path) != 1) {
		close(fd);
		return;
	}
	pages_serve(path, body);
	size = snprintf(reply, sizeof(reply), "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n%s",
			strlen(body), body);
	if (write(fd, reply, size) != size)
		close(fd);
}

static void handle_event(const struct epoll_event *event, void *unused)
{
	if (event->data.fd == listener)
		watch(CHECK(accept4(listener, NULL, NULL, SOCK_CLOEXEC)));
	else
		handle_request(event->data.fd);
}

int main(void)
{
	epoll = CHECK(epoll_create1(EPOLL_CLOEXEC));
	/* The one line that shedding needs. Without the agent it fails, and nothing changes. */
	loopwatch_allow_shedding(epoll, handle_event, NULL);
	listener = server_listen();
	watch(listener);
	for (;;) {
		struct epoll_event events[64];
		int count = epoll_wait(epoll, events, 64, -1);

		for (int i = 0; i < count; i++)
			handle_event(&events[i], NULL);
	}
}
