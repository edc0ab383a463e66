#include "act/kill_guard.h"

#include <glib.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "probe/cgroup.h"

/* Starvation and throttling are judged over the last one or two of these. */
#define WINDOW_NS (NS_PER_S / 2)

#define GONE "the process is gone"

/* The number after `key` in a cgroup's file, or with no key the number that the file holds. */
static int64_t read_number(const char *directory, const char *file, const char *key)
{
	g_autofree char *path = g_build_filename(directory, file, NULL);
	g_autofree char *text = NULL;

	if (!g_file_get_contents(path, &text, NULL, NULL))
		return 0;
	return key ? MAX(procfs_field(text, key), 0) : strtoll(text, NULL, 10);
}

/* Adds a number up over a cgroup and all above it. -1 if that cgroup is out of sight. */
static int64_t sum_upwards(const char *membership, const char *hierarchy, const char *file,
			   const char *key)
{
	g_autofree char *path = cgroup_path(membership, hierarchy);
	g_autofree char *directory = path ? cgroup_directory(hierarchy, path) : NULL;
	int64_t sum = 0;

	if (!directory)
		return !path || g_str_equal(path, "/") ? 0 : -1;
	/* Above the mount there is no such file. */
	for (char *end = strchr(directory, '\0'); end && end != directory;
	     end = strrchr(directory, '/')) {
		*end = '\0';
		sum += read_number(directory, file, key);
	}
	return sum;
}

static int64_t count_throttlings(pid_t tid)
{
	g_autofree char *membership = procfs_read(tid, "cgroup", NULL);
	g_autofree char *version_1 = membership ? cgroup_path(membership, "cpu") : NULL;

	if (!membership)
		return -1;
	return sum_upwards(membership, version_1 ? "cpu" : CGROUP_UNIFIED, "cpu.stat",
			   "nr_throttled");
}

/* These are set as soon as freezing is asked for, and a frozen thread only looks asleep. */
static const char *check_freezers(pid_t tid)
{
	g_autofree char *membership = procfs_read(tid, "cgroup", NULL);
	int64_t version_1, version_2;

	if (!membership)
		return GONE;
	version_1 = sum_upwards(membership, "freezer", "freezer.self_freezing", NULL);
	version_2 = sum_upwards(membership, CGROUP_UNIFIED, "cgroup.freeze", NULL);
	if (version_1 > 0 || version_2 > 0)
		return "the process is frozen";
	return version_1 < 0 || version_2 < 0 ? "its cgroup cannot be read" : NULL;
}

static void check_thread(pid_t tid, void *arg)
{
	g_autofree char *status = procfs_read(tid, "status", NULL);
	const char **objection = arg;

	if (procfs_field(status, "TracerPid") > 0 || (status && strstr(status, "\nState:\tt")))
		*objection = "the process is traced";
	else if (status && strstr(status, "\nState:\tT"))
		*objection = "the process is stopped";
	else if (procfs_field(status, "CoreDumping") > 0)
		*objection = "the process is dumping core";
}

static const char *check_held(pid_t tid)
{
	const char *objection = NULL;

	check_thread(tid, &objection);
	return objection ?: check_freezers(tid);
}

static struct kill_sample take_sample(pid_t tid, uint64_t now_ns)
{
	g_autofree char *schedstat = procfs_read(tid, "schedstat", NULL);
	struct kill_sample sample = { .time_ns = now_ns, .throttlings = count_throttlings(tid) };
	struct procfs_stat stat;
	char *rest;

	if (schedstat) {
		sample.running_ns = strtoull(schedstat, &rest, 10);
		sample.runqueue_ns = strtoull(rest, NULL, 10);
		sample.runnable = !procfs_read_stat(tid, &stat) && stat.state == 'R';
	}
	return sample;
}

void kill_guard_observe(struct kill_guard *guard, uint64_t now_ns)
{
	if (guard->observed_ns && check_held(guard->tid))
		guard->held_ns += now_ns - guard->observed_ns;
	guard->observed_ns = now_ns;
	if (guard->newer.time_ns && now_ns - guard->newer.time_ns < WINDOW_NS)
		return;
	guard->older = guard->newer;
	guard->newer = take_sample(guard->tid, now_ns);
}

static const char *check_cpu(const struct kill_guard *guard, uint64_t now_ns)
{
	const struct kill_sample *then = guard->older.time_ns ? &guard->older : &guard->newer;
	struct kill_sample now = take_sample(guard->tid, now_ns);
	uint64_t window_ns = now_ns - then->time_ns;
	bool never_ran = then->runnable && now.runnable && now.running_ns == then->running_ns;

	if (now.throttlings < 0)
		return "its cgroup cannot be read";
	/* Over a moment nothing can be told, and the stall's own record covers so short a time. */
	if (!then->time_ns || window_ns < WINDOW_NS / 10)
		return NULL;
	if (now.throttlings != then->throttlings)
		return "the process is throttled";
	/* A wait for the CPU is only counted once it is over. */
	if (never_ran || now.runqueue_ns - then->runqueue_ns > window_ns / 2)
		return "the process is starved of CPU";
	return NULL;
}

const char *kill_guard_objection(const struct kill_guard *guard, uint64_t now_ns)
{
	g_autofree char *status = procfs_read(guard->pid, "status", NULL);
	const char *objection = NULL;

	if (!status)
		return GONE;
	/* Also of a container, which would end with it. */
	if (guard->pid == 1 || procfs_field(status, "NSpid") == 1)
		return "the process is PID 1";
	/* The loop may be waiting for any thread that a debugger holds. */
	procfs_each_thread(guard->pid, check_thread, &objection);
	return objection ?: check_freezers(guard->tid) ?: check_cpu(guard, now_ns);
}
