/* Serves common/requests.h. Usage: poll_loop [ppoll] */
#include <poll.h>
#include <string.h>

#include "common/requests.h"
#include "common/server.h"

#define MAX_FDS 64

int main(int argc, char **argv)
{
	struct pollfd fds[MAX_FDS] = { { .fd = server_listen(), .events = POLLIN } };
	bool use_ppoll = strcmp(argv[argc - 1], "ppoll") == 0;

	for (int count = 1;; requests_waits++) {
		CHECK(use_ppoll ? ppoll(fds, count, NULL, NULL) : poll(fds, count, -1));
		for (int i = count - 1; i > 0; i--)
			if (fds[i].revents && !requests_serve(fds[i].fd))
				fds[i] = fds[--count];
		if (fds[0].revents && count < MAX_FDS)
			fds[count++] = (struct pollfd){ requests_accept(fds[0].fd), POLLIN, 0 };
	}
}
