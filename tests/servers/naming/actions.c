/* Stands in for common/actions.c in servers that the tests of names build in many ways. */
#include "../common/actions.h"

#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "../common/server.h"

#define STALL_MS 100

static inline __attribute__((always_inline)) void inlined_part(void)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): the signal is synchronous */
	usleep(STALL_MS * 1000); /* the inlined line */
}

static __attribute__((noinline)) void local_handler(int unused)
{
	inlined_part(); /* the calling line */
}

static __attribute__((noinline)) void interrupt_self(void)
{
	signal(SIGUSR1, local_handler);
	CHECK(raise(SIGUSR1));
}

static __attribute__((noinline)) void read_clock(void)
{
	uint64_t until_ns = server_now_ns() + STALL_MS * UINT64_C(1000000);

	while (server_now_ns() < until_ns)
		continue;
}

static void run_plugin(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);

	if (!plugin)
		errx(1, "%s", dlerror());
	((void (*)(void))dlsym(plugin, "plugin_run"))();
	dlclose(plugin);
}

void actions_run(const char *name, const char *argument)
{
	if (strcmp(name, "sleep") == 0)
		local_handler(0);
	else if (strcmp(name, "signal") == 0)
		interrupt_self();
	else if (strcmp(name, "clock") == 0)
		read_clock();
	else if (strcmp(name, "plugin") == 0)
		run_plugin(argument);
}
