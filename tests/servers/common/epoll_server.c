#include "epoll_server.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "requests.h"
#include "server.h"

static void add(int epoll, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
}

static int wait_with(const char *call, int epoll, struct epoll_event *event)
{
	if (strcmp(call, "epoll_pwait") == 0)
		return epoll_pwait(epoll, event, 1, -1, NULL);
	if (strcmp(call, "epoll_pwait2") == 0)
		return epoll_pwait2(epoll, event, 1, NULL, NULL);
	return epoll_wait(epoll, event, 1, -1);
}

void epoll_server_run(const char *call)
{
	int epoll = CHECK(epoll_create1(EPOLL_CLOEXEC));
	int listener = server_listen();

	add(epoll, listener);
	for (;; requests_waits++) {
		struct epoll_event event;
		int ready = wait_with(call, epoll, &event);

		if (ready < 0 && errno == EINTR)
			continue;
		CHECK(ready);
		if (event.data.fd == listener)
			add(epoll, requests_accept(listener));
		else
			requests_serve(event.data.fd);
	}
}
