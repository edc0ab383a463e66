#include "probe/origin.h"

#include <glib.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/procfs.h"
#include "probe/cgroup.h"

static void read_cgroups(const char *membership, struct origin *origin)
{
	g_autofree char *unified = cgroup_path(membership, CGROUP_UNIFIED);
	g_autofree char *systemd = cgroup_path(membership, "name=systemd");
	char *cpu = cgroup_path(membership, "cpu");
	const char *choices[] = { unified, systemd, cpu };
	const char *best = "/";

	for (size_t i = 0; i < G_N_ELEMENTS(choices) && g_str_equal(best, "/"); i++)
		best = choices[i] ?: best;
	origin->cgroup = g_strdup(best);
	origin->cpu_cgroup = cpu ?: g_strdup(unified);
	origin->container = cgroup_container(membership);
}

void origin_read(pid_t pid, struct origin *origin)
{
	g_autofree char *membership = procfs_read(pid, "cgroup", NULL);
	uint64_t namespace = procfs_inode(pid, "ns/pid");
	g_autofree char *status = NULL;

	*origin = (struct origin){};
	if (membership)
		read_cgroups(membership, origin);
	if (!origin->container && namespace && namespace != procfs_inode(getpid(), "ns/pid"))
		origin->container = g_strdup_printf("pid:[%" PRIu64 "]", namespace);
	if (!origin->container)
		return;
	status = procfs_read(pid, "status", NULL);
	origin->container_pid = MAX(procfs_field(status, "NSpid"), 0);
}

void origin_clear(struct origin *origin)
{
	g_free(origin->cgroup);
	g_free(origin->cpu_cgroup);
	g_free(origin->container);
	*origin = (struct origin){};
}
