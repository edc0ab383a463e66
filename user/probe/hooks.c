/*
 * The hooks that come and go. Those that replace the one which every system call passes are slow to
 * load, so they come from a second copy of the object that shares its maps.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <loopwatch_calls.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "probe/internal.h"

static int attach_fentry(const struct bpf_program *program, GPtrArray *links)
{
	struct bpf_link *link = bpf_program__attach(program);

	if (!link)
		return -errno;
	g_ptr_array_add(links, link);
	return 0;
}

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

static int attach_call_event(const struct bpf_program *program, int tracefs, const char *call,
			     GPtrArray *links)
{
	g_autofree char *path =
		g_strdup_printf("/proc/self/fd/%d/events/syscalls/sys_enter_%s/id", tracefs, call);
	struct perf_event_attr attr = { .size = sizeof(attr), .type = PERF_TYPE_TRACEPOINT };
	g_autofree char *id = NULL;
	struct bpf_link *link;
	int fd;

	if (!g_file_get_contents(path, &id, NULL, NULL))
		return -ENOENT;
	attr.config = g_ascii_strtoull(id, NULL, 10);
	fd = syscall(SYS_perf_event_open, &attr, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -errno;
	link = bpf_program__attach_perf_event(program, fd);
	if (!link) {
		close(fd);
		return -EINVAL;
	}
	/* The program runs on every CPU regardless. The event would only count, at a price. */
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	g_ptr_array_add(links, link);
	return 0;
}

static int attach_call_events(const struct bpf_program *program, GPtrArray *links)
{
#define X(name, kind) #name,
	static const char *const calls[] = { FOR_EACH_CALL(X) };
#undef X
	int tracefs = tracefs_open(), err = 0;

	if (tracefs < 0)
		return -ENOENT;
	for (size_t i = 0; !err && i < G_N_ELEMENTS(calls); i++)
		err = attach_call_event(program, tracefs, calls[i], links);
	close(tracefs);
	return err;
}

static int load(struct loops_bpf *copy, const struct loops_bpf *first, bool fentry)
{
	struct bpf_program *program;
	struct bpf_map *map;
	int err = 0;

	bpf_object__for_each_program(program, copy->obj) {
		bool is_fentry = bpf_program__expected_attach_type(program) == BPF_TRACE_FENTRY;

		bpf_program__set_autoload(program, fentry && is_fentry);
	}
	bpf_program__set_autoload(copy->progs.call_event, !fentry);
	bpf_object__for_each_map(map, copy->obj) {
		int fd = bpf_object__find_map_fd_by_name(first->obj, bpf_map__name(map));

		err = err ?: bpf_map__reuse_fd(map, fd);
	}
	return err ?: bpf_object__load(copy->obj);
}

static void link_destroy(void *link)
{
	bpf_link__destroy(link);
}

int probe_hand_over(struct probe *probe, enum probe_hooks hooks)
{
	g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func(link_destroy);
	struct loops_bpf *copy = loops_bpf__open();
	bool fentry = hooks == PROBE_FENTRY;
	struct bpf_program *program;
	int err;

	if (!copy)
		return -errno;
	err = load(copy, probe->bpf, fentry);
	bpf_object__for_each_program(program, copy->obj)
		if (!err && bpf_program__autoload(program))
			err = (fentry ? attach_fentry : attach_call_events)(program, links);
	/* The links keep the programs. */
	loops_bpf__destroy(copy);
	if (err)
		return err;

	probe->hooks = g_steal_pointer(&links);
	__atomic_store_n(&probe->bpf->bss->handed_over, true, __ATOMIC_SEQ_CST);
	bpf_link__destroy(g_steal_pointer(&probe->bpf->links.every_call));
	return 0;
}

int probe_hook_wakeups(struct probe *probe, bool hook)
{
	struct bpf_link **link = &probe->bpf->links.on_waking;

	if (!hook)
		return bpf_link__destroy(g_steal_pointer(link));
	*link = *link ?: bpf_program__attach(probe->bpf->progs.on_waking);
	return *link ? 0 : -errno;
}

bool probe_has_seen_throttling(const struct probe *probe)
{
	return __atomic_load_n(&probe->bpf->bss->throttling_seen, __ATOMIC_RELAXED);
}

bool probe_find_wakeups(struct probe *probe, bool last)
{
	struct loops_bpf__bss *shared = probe->bpf->bss;
	uint64_t began_ns = clock_now_ns(), first = 0;
	int told;

	do {
		told = probe_run(probe->bpf->progs.find_wakeups, first);
		first += PROBE_WAKEUP_BATCH;
	} while (told > 0 && first < shared->slots_ever_used);
	__atomic_store_n(&shared->wakeups_known_ns, told > 0 && !last ? began_ns : 0,
			 __ATOMIC_SEQ_CST);
	return told > 0;
}
