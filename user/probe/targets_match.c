#include "probe/targets_match.h"

#include <errno.h>
#include <fnmatch.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/diag.h"
#include "probe/cgroup.h"
#include "probe/memory_lock.h"

#define NAMESPACE_PREFIX "pid:["

struct matcher {
	bool (*matches)(const struct matcher *matcher, struct candidate *candidate);
	char *text;
	char *hierarchy; /* that a cgroup must be in, or NULL for any */
	uint64_t number; /* a PID, or the inode of a PID namespace */
	int fd; /* of that process or namespace: both numbers are reused once they are gone */
};

static bool matches_pid(const struct matcher *matcher, struct candidate *candidate)
{
	struct pollfd exited = { .fd = matcher->fd, .events = POLLIN };

	return (uint64_t)candidate->pid == matcher->number && poll(&exited, 1, 0) == 0;
}

static int check_pid(pid_t pid)
{
	g_autofree char *status = procfs_read(pid, "status", NULL);
	pid_t process = procfs_field(status, "Tgid");
	struct procfs_stat stat;

	if (procfs_read_stat(pid, &stat) || process <= 0)
		return diag_error(-ESRCH,
				  "there is no process %d. Check the PID, or use --comm or --port.",
				  pid);
	if (stat.kernel_thread)
		return diag_error(-EINVAL,
				  "%d (%s) is a kernel thread, which has no event loop. "
				  "Give the PID of a server.",
				  pid, stat.comm);
	if (process != pid)
		return diag_error(-EINVAL, "%d is a thread of process %d. Use -p %d.", pid, process,
				  process);
	if (stat.exited)
		return diag_error(-ESRCH,
				  "process %d (%s) has exited and is a zombie. "
				  "Give the PID of a running server.",
				  pid, stat.comm);
	if (pid == getpid())
		return diag_error(-EINVAL, "%d is loopwatch itself. Give the PID of a server.",
				  pid);
	return 0;
}

static int open_pid(struct matcher *matcher, pid_t pid)
{
	int open_err;
	int err;

	matcher->matches = matches_pid;
	matcher->number = pid;
	matcher->fd = pidfd_open(pid, 0);
	open_err = matcher->fd < 0 ? -errno : 0;
	err = check_pid(pid);
	if (!err && open_err)
		return diag_error(open_err, "cannot open process %d: %s. Allow pidfd_open().", pid,
				  g_strerror(-open_err));
	return err;
}

static const char *file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static bool runs_program(pid_t pid, const char *name)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *path = g_file_read_link(link, NULL);
	g_autofree char *upgraded = g_strconcat(name, " (deleted)", NULL);

	return path &&
	       (g_str_equal(file_name(path), name) || g_str_equal(file_name(path), upgraded));
}

/* The rest of a name that the kernel cut short is in the command line, if it is anywhere. */
static bool continues_as(struct probe *probe, pid_t pid, const char *comm, const char *name)
{
	size_t size = 0;
	g_autofree char *words =
		memory_lock_await_thread(probe, pid) ? procfs_read(pid, "cmdline", &size) : NULL;

	if (!words)
		return false;
	for (const char *word = words; word < words + size; word += strlen(word) + 1) {
		if (g_str_has_prefix(file_name(word), comm))
			return g_str_equal(file_name(word), name);
		if (g_str_has_prefix(word, comm))
			return g_str_equal(word, name);
	}
	return true;
}

bool matcher_has_name(struct probe *probe, pid_t pid, const char *comm, const char *name)
{
	if (g_str_equal(comm, name))
		return true;
	if (strlen(comm) == PROCFS_COMM_MAX && g_str_has_prefix(name, comm))
		return continues_as(probe, pid, comm, name);
	/* Newer versions of Node label their first thread, which renames the process. */
	return g_str_has_suffix(comm, "MainThread") && runs_program(pid, name);
}

static bool matches_comm(const struct matcher *matcher, struct candidate *candidate)
{
	return matcher_has_name(candidate->probe, candidate->pid, candidate->stat.comm,
				matcher->text);
}

static const char *membership_of(struct candidate *candidate)
{
	if (!candidate->membership)
		candidate->membership = procfs_read(candidate->pid, "cgroup", NULL) ?: g_strdup("");
	return candidate->membership;
}

static bool is_within(const char *path, const void *ancestor)
{
	return cgroup_within(path, ancestor);
}

static bool matches_cgroup(const struct matcher *matcher, struct candidate *candidate)
{
	g_autofree char *path = NULL;

	if (!matcher->hierarchy)
		return cgroup_any_path(membership_of(candidate), is_within, matcher->text);
	path = cgroup_path(membership_of(candidate), matcher->hierarchy);
	return path && cgroup_within(path, matcher->text);
}

static int open_cgroup(struct matcher *matcher, const char *text)
{
	g_autofree char *path = g_canonicalize_filename(text, "/");
	char resolved[PATH_MAX];

	matcher->matches = matches_cgroup;
	matcher->text = cgroup_of_directory(realpath(path, resolved) ?: path, &matcher->hierarchy);
	if (matcher->text)
		return 0;
	if (cgroup_within(path, "/sys/fs/cgroup"))
		return diag_error(-ENOENT,
				  "no cgroup hierarchy is mounted at or above %s. "
				  "Give a path as /proc/PID/cgroup shows it.",
				  path);
	matcher->text = g_steal_pointer(&path);
	return 0;
}

static bool names_unit(const char *path, const void *pattern)
{
	g_auto(GStrv) names = g_strsplit(path, "/", 0);

	/* systemd puts an underscore before a name that a controller's file could have. */
	for (char **name = names; *name; name++) {
		if (!fnmatch(pattern, *name + (**name == '_'), FNM_NOESCAPE))
			return true;
	}
	return false;
}

static bool matches_unit(const struct matcher *matcher, struct candidate *candidate)
{
	return cgroup_any_path(membership_of(candidate), names_unit, matcher->text);
}

static int open_unit(struct matcher *matcher, const char *name)
{
	static const char *const suffixes[] = { ".service", ".scope", ".slice", NULL };
	bool complete = g_strv_contains(suffixes, strrchr(name, '.') ?: "");

	if (strchr(name, '/'))
		return diag_error(
			-EINVAL, "'%s' is not the name of a unit. For a path, use --cgroup.", name);
	matcher->matches = matches_unit;
	matcher->text = g_strconcat(name, complete ? "" : ".service", NULL);
	return 0;
}

static bool matches_namespace(const struct matcher *matcher, struct candidate *candidate)
{
	return procfs_inode(candidate->pid, "ns/pid") == matcher->number;
}

static void find_namespace(pid_t pid, void *arg)
{
	struct matcher *matcher = arg;

	if (matcher->fd < 0 && procfs_inode(pid, "ns/pid") == matcher->number)
		matcher->fd = procfs_open(pid, "ns/pid");
}

static int open_namespace(struct matcher *matcher, const char *text)
{
	matcher->matches = matches_namespace;
	matcher->number = strtoull(text + strlen(NAMESPACE_PREFIX), NULL, 10);
	procfs_each_process(find_namespace, matcher);
	if (matcher->fd < 0)
		return diag_error(-ESRCH, "no process is in the namespace %s. See `lsns -t pid`.",
				  text);
	return 0;
}

/* The id of the process's container, if it starts with `prefix`. */
static char *container_with_prefix(struct candidate *candidate, const char *prefix)
{
	g_autofree char *id = cgroup_container(membership_of(candidate));

	return id && g_str_has_prefix(id, prefix) ? g_steal_pointer(&id) : NULL;
}

static bool matches_container(const struct matcher *matcher, struct candidate *candidate)
{
	g_autofree char *id = container_with_prefix(candidate, matcher->text);

	return id;
}

struct completion {
	const char *prefix;
	GHashTable *ids;
};

static void complete_id(pid_t pid, void *arg)
{
	struct completion *completion = arg;
	struct candidate candidate = { .pid = pid };
	char *id = container_with_prefix(&candidate, completion->prefix);

	if (id)
		g_hash_table_add(completion->ids, id);
	g_free(candidate.membership);
}

static int open_container(struct matcher *matcher, const char *text)
{
	g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	/* Kubernetes shows an id as containerd://ID. */
	struct completion completion = { file_name(text), ids };
	const char *prefix = completion.prefix;
	g_autoptr(GList) found = NULL;

	if (g_str_has_prefix(text, NAMESPACE_PREFIX))
		return open_namespace(matcher, text);
	if (!*prefix || prefix[strspn(prefix, "0123456789abcdef")])
		return diag_error(-EINVAL,
				  "'%s' is not a container id. Give the id in hexadecimal, "
				  "as `docker ps` or `crictl ps` shows it.",
				  text);
	procfs_each_process(complete_id, &completion);
	found = g_hash_table_get_keys(ids);
	if (found && found->next)
		return diag_error(-EINVAL, "several containers start with %s. Give more of the id.",
				  prefix);
	matcher->matches = matches_container;
	matcher->text = g_strdup(found ? found->data : prefix);
	return 0;
}

static int open_kind(struct matcher *matcher, const struct selector *selector)
{
	switch (selector->kind) {
	case SELECT_PID:
		return open_pid(matcher, selector->number);
	case SELECT_COMM:
		matcher->matches = matches_comm;
		matcher->text = g_strdup(selector->text);
		return 0;
	case SELECT_CGROUP:
		return open_cgroup(matcher, selector->text);
	case SELECT_UNIT:
		return open_unit(matcher, selector->text);
	case SELECT_CONTAINER:
		return open_container(matcher, selector->text);
	default:
		return -EINVAL;
	}
}

int matcher_open(const struct selector *selector, struct matcher **out)
{
	struct matcher *matcher = g_new0(struct matcher, 1);
	int err;

	matcher->fd = -1;
	err = open_kind(matcher, selector);
	if (err)
		matcher_close(matcher);
	else
		*out = matcher;
	return err;
}

void matcher_close(struct matcher *matcher)
{
	if (!matcher)
		return;
	if (matcher->fd >= 0)
		close(matcher->fd);
	g_free(matcher->text);
	g_free(matcher->hierarchy);
	g_free(matcher);
}

bool matcher_matches(const struct matcher *matcher, struct candidate *candidate)
{
	return matcher->matches(matcher, candidate);
}
