#include "probe/call_events.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <loopwatch_calls.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Where tracefs is not mounted, a mount that is attached nowhere changes nothing for others. */
static int tracefs_open(void)
{
	int context, root = -1;

	if (!access("/sys/kernel/tracing/events", F_OK))
		return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);
	context = syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context < 0)
		return -1;
	if (!syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		root = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
	close(context);
	return root;
}

static struct bpf_link *attach(const struct bpf_program *program, int tracefs, const char *call)
{
	g_autofree char *path =
		g_strdup_printf("/proc/self/fd/%d/events/syscalls/sys_enter_%s/id", tracefs, call);
	struct perf_event_attr attr = { .size = sizeof(attr), .type = PERF_TYPE_TRACEPOINT };
	g_autofree char *id = NULL;
	struct bpf_link *link;
	int fd;

	if (!g_file_get_contents(path, &id, NULL, NULL))
		return NULL;
	attr.config = g_ascii_strtoull(id, NULL, 10);
	/* An event on one CPU has the program run on all. */
	fd = syscall(SYS_perf_event_open, &attr, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return NULL;
	link = bpf_program__attach_perf_event(program, fd);
	if (!link)
		close(fd);
	return link;
}

static void link_destroy(void *link)
{
	bpf_link__destroy(link);
}

GPtrArray *call_events_attach(const struct bpf_program *program)
{
#define X(name, kind) #name,
	static const char *const calls[] = { FOR_EACH_CALL(X) };
#undef X
	GPtrArray *links = g_ptr_array_new_with_free_func(link_destroy);
	int tracefs = tracefs_open();

	for (size_t i = 0; links && i < G_N_ELEMENTS(calls); i++) {
		struct bpf_link *link = attach(program, tracefs, calls[i]);

		if (link)
			g_ptr_array_add(links, link);
		else
			g_clear_pointer(&links, g_ptr_array_unref);
	}
	if (tracefs >= 0)
		close(tracefs);
	return links;
}
