/*
 * A C server that embeds Python. Usage: python_host LIBPYTHON
 *
 * A request is a line of Python, or an empty line, which computes in C. The script finds the
 * address of that C function in `host`.
 */
#include "common/server.h"

#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

static int (*run_script)(const char *source);

__attribute__((noinline)) static void host_compute(void)
{
	COMPUTE_MS(200);
}

static void start_python(const char *path)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
	void (*initialise)(void) = library ? dlsym(library, "Py_Initialize") : NULL;
	char setup[64];

	if (!initialise)
		errx(1, "%s", dlerror());
	initialise();
	run_script = dlsym(library, "PyRun_SimpleString");
	snprintf(setup, sizeof(setup), "import ctypes, time; host = %p", (void *)host_compute);
	run_script(setup);
}

__attribute__((noinline)) static void serve(int fd)
{
	char request[256] = "";
	uint64_t start_ns = server_now_ns();

	if (CHECK(read(fd, request, sizeof(request) - 1)) == 0)
		_exit(0);
	if (*request == '\n')
		host_compute();
	else
		run_script(request);
	dprintf(fd, "%ju %ju null\n", (uintmax_t)start_ns, (uintmax_t)server_now_ns());
}

int main(int argc, char **argv)
{
	int epoll = CHECK(epoll_create1(0));
	struct epoll_event event = { .events = EPOLLIN };
	int listener;

	start_python(argv[argc - 1]);
	listener = event.data.fd = server_listen();
	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, listener, &event));
	for (;;) {
		if (epoll_wait(epoll, &event, 1, -1) != 1)
			continue;
		if (event.data.fd != listener) {
			serve(event.data.fd);
			continue;
		}
		event.data.fd = CHECK(accept(listener, NULL, NULL));
		CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, event.data.fd, &event));
	}
}
