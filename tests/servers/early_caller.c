/* Calls what the agent wraps before any constructor has run. Exits with 0 if all is as usual. */
#include <err.h>
#include <loopwatch.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/server.h"

static void handle(const struct epoll_event *event, void *unused)
{
}

static void call_wrappers(int argc, char **argv, char **environment)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u64 = 42 };
	int epoll, fd;

	errno = EDOM;
	epoll = CHECK(epoll_create1(0));
	CHECK(loopwatch_allow_shedding(epoll, handle, NULL));
	fd = CHECK(eventfd(1, 0));
	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	event.data.u64 = 0;
	if (epoll_wait(epoll, &event, 1, -1) != 1 || event.data.u64 != 42 ||
	    syscall(SYS_epoll_pwait, epoll, &event, 1, -1, NULL, 0) != 1 || event.data.u64 != 42)
		errx(1, "the event is not the one that was registered");
	CHECK(close(fd));
	if (epoll_pwait2(epoll, &event, 1, &(struct timespec){ .tv_nsec = 1000 }, NULL) != 0)
		errx(1, "an event came for a closed descriptor");
	if (errno != EDOM)
		err(1, "errno was changed");
	if (epoll_ctl(epoll, EPOLL_CTL_DEL, fd, NULL) != -1 || errno != EBADF)
		errx(1, "a closed descriptor was removed");
	if (epoll_wait(epoll, &event, 0, 0) != -1 || errno != EINVAL)
		errx(1, "a wait for no events was let through");
	CHECK(close(epoll));
}

static void (*const before_constructors)(int, char **, char **)
	__attribute__((section(".preinit_array"), used)) = call_wrappers;

int main(void)
{
	return 0;
}
