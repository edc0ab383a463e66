#include "requests.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "actions.h"
#include "server.h"

_Thread_local uint64_t requests_waits;

int requests_accept(int listener)
{
	int fd = CHECK(accept4(listener, NULL, NULL, SOCK_CLOEXEC));

	CHECK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	return fd;
}

/* Leaves later lines in the socket, so that the next wait returns without sleeping. */
static bool read_line(int fd, char *line, size_t size)
{
	ssize_t peeked = recv(fd, line, size, MSG_PEEK);
	char *end = peeked > 0 ? memchr(line, '\n', peeked) : NULL;

	if (!end || recv(fd, line, end - line + 1, 0) < 0)
		return false;
	*end = '\0';
	return true;
}

bool requests_serve(int fd)
{
	char line[512], *argument = line;
	const char *action;
	uint64_t start_ns;

	if (!read_line(fd, line, sizeof(line))) {
		close(fd);
		return false;
	}
	action = strsep(&argument, " ");
	start_ns = server_now_ns();
	actions_run(action, argument ? argument : "");
	dprintf(fd, "%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", start_ns, server_now_ns(),
		requests_waits);
	return true;
}
