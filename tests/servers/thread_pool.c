/*
 * Serves common/requests.h with blocking I/O, so nothing that a request does is a stall. An epoll
 * loop accepts. A worker takes a connection from a queue, and polls it before each read.
 */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>

#include "common/requests.h"
#include "common/server.h"

#define WORKERS 2

/* A queue of one. */
static int queued_fd;
static sem_t filled, emptied;

static void *work(void *unused)
{
	for (;;) {
		struct pollfd client = { .events = POLLIN };

		sem_wait(&filled);
		client.fd = queued_fd;
		sem_post(&emptied);
		do
			CHECK(poll(&client, 1, -1));
		while (requests_serve(client.fd));
	}
	return NULL;
}

int main(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = CHECK(epoll_create1(0));
	int listener = server_listen();
	pthread_t worker;

	sem_init(&filled, 0, 0);
	sem_init(&emptied, 0, 1);
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&worker, NULL, work, NULL);
	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, listener, &event));
	for (;;) {
		CHECK(epoll_wait(epoll, &event, 1, -1));
		sem_wait(&emptied);
		queued_fd = requests_accept(listener);
		sem_post(&filled);
	}
}
