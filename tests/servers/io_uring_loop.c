/*
 * Serves common/requests.h.
 *
 * Build with: -luring
 */
#include <errno.h>
#include <liburing.h>
#include <poll.h>

#include "common/requests.h"
#include "common/server.h"

static void arm(struct io_uring *ring, int fd)
{
	struct io_uring_sqe *request = io_uring_get_sqe(ring);

	io_uring_prep_poll_add(request, fd, POLLIN);
	io_uring_sqe_set_data64(request, fd);
}

static void complete(struct io_uring *ring, int listener, int fd)
{
	if (fd == listener)
		arm(ring, requests_accept(listener));
	if (fd == listener || requests_serve(fd))
		arm(ring, fd);
}

int main(void)
{
	struct io_uring ring;
	int listener;

	errno = -io_uring_queue_init(64, &ring, 0);
	server_check(-errno, "io_uring_queue_init");
	listener = server_listen();
	arm(&ring, listener);
	for (;; requests_waits++) {
		struct io_uring_cqe *completion;
		unsigned int head, count = 0;

		io_uring_submit_and_wait(&ring, 1);
		io_uring_for_each_cqe(&ring, head, completion)
		{
			complete(&ring, listener, io_uring_cqe_get_data64(completion));
			count++;
		}
		io_uring_cq_advance(&ring, count);
	}
}
