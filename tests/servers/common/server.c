#include "server.h"

#include <arpa/inet.h>
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

long server_check(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

int server_listen(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int fd = CHECK(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));

	signal(SIGPIPE, SIG_IGN);
	CHECK(bind(fd, (struct sockaddr *)&address, size));
	CHECK(listen(fd, SOMAXCONN));
	CHECK(getsockname(fd, (struct sockaddr *)&address, &size));
	printf("listening on %d\n", ntohs(address.sin_port));
	fflush(stdout);
	return fd;
}

long server_number(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (end == text || *end)
		errx(1, "\"%s\" is not a number", text);
	return number;
}

uint64_t server_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

void server_sleep_ms(long ms)
{
	struct timespec length = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };

	nanosleep(&length, NULL);
}
