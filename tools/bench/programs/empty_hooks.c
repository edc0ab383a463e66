/*
 * Attaches a program that does nothing to each tracepoint named, and waits to be killed. A name is
 * that of a raw tracepoint, or sys_enter_CALL, which needs tracefs. Usage: empty_hooks NAME...
 */
#include <bpf/bpf.h>
#include <err.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../../tests/servers/common/server.h"

static int load_empty(enum bpf_prog_type type)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };

	return CHECK(bpf_prog_load(type, NULL, "GPL", code, sizeof(code) / sizeof(*code), NULL));
}

static void hook_call(const char *name)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_TRACEPOINT,
					.disabled = 1 };
	char path[256], id[32];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/kernel/tracing/events/syscalls/%s/id", name);
	file = fopen(path, "re");
	if (!file || !fgets(id, sizeof(id), file))
		err(1, "%s", path);
	fclose(file);
	attr.config = strtoull(id, NULL, 10);
	CHECK(ioctl(CHECK(syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0)),
		    PERF_EVENT_IOC_SET_BPF, load_empty(BPF_PROG_TYPE_TRACEPOINT)));
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (strstr(argv[i], "sys_enter_"))
			hook_call(argv[i]);
		else
			CHECK(bpf_raw_tracepoint_open(argv[i],
						      load_empty(BPF_PROG_TYPE_RAW_TRACEPOINT)));
	}
	puts("attached");
	fflush(stdout);
	pause();
}
