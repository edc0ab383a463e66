/*
 * Closes a declared instance under a thread that waits on it, and declares another. Exits with 0
 * if each event then goes to the right thread. A pause that is too short can only make it pass.
 */
#include <err.h>
#include <loopwatch.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/server.h"

static int old_epoll;

static void handle(const struct epoll_event *event, void *unused)
{
}

static int open_loop(void)
{
	int epoll = CHECK(epoll_create1(0));

	CHECK(loopwatch_allow_shedding(epoll, handle, NULL));
	return epoll;
}

static int add_counter(int epoll, int count)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int fd = CHECK(eventfd(count, 0));

	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	return fd;
}

static void await_threads(unsigned int count)
{
	struct stat tasks;

	while (!CHECK(stat("/proc/self/task", &tasks)) && tasks.st_nlink != count + 2)
		server_sleep_ms(1);
}

static void *wait_on_old(void *unused)
{
	struct epoll_event event;

	if (epoll_wait(old_epoll, &event, 1, -1) > 0)
		errx(1, "the old wait returned an event");
	return NULL;
}

int main(void)
{
	struct epoll_event event;
	int alarm_fd, new_epoll;
	pthread_t waiter;

	old_epoll = open_loop();
	alarm_fd = add_counter(old_epoll, 0);
	pthread_create(&waiter, NULL, wait_on_old, NULL);
	await_threads(3); /* the third is the spare */
	server_sleep_ms(50);
	CHECK(dup2(alarm_fd, old_epoll));
	server_sleep_ms(50);

	new_epoll = open_loop();
	add_counter(new_epoll, 1);
	add_counter(new_epoll, 1);
	CHECK(epoll_wait(new_epoll, &event, 1, -1));
	CHECK(eventfd_write(alarm_fd, 1));
	pthread_join(waiter, NULL);
	return epoll_wait(new_epoll, &event, 1, 0) != 1;
}
