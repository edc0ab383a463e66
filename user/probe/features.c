#include "probe/features.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/priority.h"
#include "probe/perf.h"
#include "probe/probe.h"

static bool capable(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

static bool can_sample(void)
{
	int fd = perf_warm_up();

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

static void *try_priority(void *arg)
{
	return GINT_TO_POINTER(priority_raise(PRIORITY_WATCHDOG));
}

static char refusal[256];

static void keep_refusal(const char *line)
{
	g_strlcpy(refusal, line, sizeof(refusal));
}

/* With no rule for everyone and no target, the probes watch nothing. */
static struct probe *try_probes(void)
{
	struct probe *probe = NULL;

	diag_redirect(keep_refusal);
	probe_open(&(struct probe_options){}, &probe);
	diag_redirect(NULL);
	return probe;
}

void features_probe(void (*report)(const struct feature *feature, void *arg), void *arg)
{
	struct probe *probe = try_probes();
	const struct feature features[] = {
		{ "kernel BTF", !access("/sys/kernel/btf/vmlinux", R_OK), true,
		  "Mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF." },
		{ "probes", probe, true, refusal },
		{ probe ? "fentry hooks" : NULL, probe && probe_try_fentry(probe), false,
		  "Waits are seen through a tracepoint, which adds a little to every system call on the host. A kernel that allows fentry avoids that." },
		{ "CPU sampling", can_sample(), false, PERF_ADVICE },
		{ "reading other processes", capable(CAP_SYS_PTRACE), false,
		  "Other users' processes get no stacks. Run with sudo or CAP_SYS_PTRACE." },
		{ "real-time priority", g_thread_join(g_thread_new("priority", try_priority, NULL)),
		  false,
		  "Stalls may be flagged late while every core is busy. Run with sudo or CAP_SYS_NICE, in a cgroup that allows real-time threads." },
		{ "socket lookup programs",
		  libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_SK_LOOKUP, NULL) > 0 &&
			  capable(CAP_NET_ADMIN),
		  false, "--steer cannot work. Run with sudo or CAP_NET_ADMIN." },
	};

	probe_close(probe);
	for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
		if (features[i].name)
			report(&features[i], arg);
}
