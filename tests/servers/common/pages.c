#include "pages.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "server.h"

static void render_report(long ms)
{
	COMPUTE_MS(ms);
}

static void query_database(long ms)
{
	usleep(ms * 1000);
}

static void read_fifo(const char *path)
{
	char byte;
	int fd;

	printf("reading %s\n", path);
	fflush(stdout);
	fd = CHECK(open(path, O_RDONLY | O_CLOEXEC));
	CHECK(read(fd, &byte, 1));
	close(fd);
}

static const char *after(const char *path, const char *prefix)
{
	return strncmp(path, prefix, strlen(prefix)) ? NULL : path + strlen(prefix);
}

void pages_serve(const char *path, char body[static 16])
{
	if (after(path, "/compute/"))
		render_report(server_number(after(path, "/compute/")));
	else if (after(path, "/sleep/"))
		query_database(server_number(after(path, "/sleep/")));
	else if (after(path, "/read/"))
		read_fifo(after(path, "/read"));
	snprintf(body, 16, "%d\n", gettid());
}
