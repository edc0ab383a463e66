#include "probe/inspect.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "probe/internal.h"

/*
 * Kernels before 6.1 cannot confine an iterator to a thread or a process, and walk them all. The
 * programs filter for themselves, so the answer is the same.
 */
static int iterator_open(struct bpf_program *program, const struct probe_query *query)
{
	union bpf_iter_link_info scope = { .task = { .tid = query->tid,
						     .pid = query->tid ? 0 : query->pid } };
	LIBBPF_OPTS(bpf_link_create_opts, scoped, .iter_info = &scope,
		    .iter_info_len = sizeof(scope));
	int link = bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, &scoped), fd;

	if (link < 0)
		link = bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, NULL);
	if (link < 0)
		return link;
	fd = bpf_iter_create(link);
	close(link);
	return fd;
}

/* Appends the program's answers, if `answers` is not NULL. */
static int ask(struct probe *probe, struct bpf_program *program, struct probe_query query,
	       GArray *answers)
{
	size_t each = answers ? g_array_get_element_size(answers) : 1;
	int fd = iterator_open(program, &query), err = 0;
	char buffer[16384];
	ssize_t size;

	if (fd < 0)
		return fd;
	pthread_mutex_lock(&probe->query_lock);
	probe->bpf->bss->query = query;
	/* The kernel stops for breath with EAGAIN. Whole answers in, whole answers out. */
	while (!err && (size = read(fd, buffer, sizeof(buffer) / each * each))) {
		if (size > 0 && answers)
			g_array_append_vals(answers, buffer, size / each);
		else if (size < 0 && errno != EAGAIN)
			err = -errno;
	}
	pthread_mutex_unlock(&probe->query_lock);
	close(fd);
	return err;
}

int inspect_calibrate(struct probe *probe)
{
	struct probe_query query = { .type = PROBE_QUERY_CALIBRATE, .tid = gettid() };

	return ask(probe, probe->bpf->progs.inspect_threads, query, NULL);
}

static GArray *snapshots(struct probe *probe, pid_t pid, pid_t tid, int fd)
{
	struct probe_query query = {
		.type = PROBE_QUERY_SNAPSHOT, .pid = pid, .tid = tid, .fd = fd
	};
	GArray *answers = g_array_new(FALSE, FALSE, sizeof(struct probe_snapshot));

	ask(probe, probe->bpf->progs.inspect_threads, query, answers);
	return answers;
}

int inspect_thread(struct probe *probe, pid_t tid, int fd, struct probe_snapshot *snapshot)
{
	g_autoptr(GArray) answers = tid > 0 ? snapshots(probe, 0, tid, fd) : NULL;

	if (!answers || !answers->len)
		return -ESRCH;
	*snapshot = g_array_index(answers, struct probe_snapshot, 0);
	return 0;
}

GArray *inspect_threads(struct probe *probe, pid_t pid)
{
	return snapshots(probe, pid, 0, -1);
}

static GArray *files(struct probe *probe, struct probe_query query)
{
	GArray *answers = g_array_new(FALSE, FALSE, sizeof(struct probe_file));

	ask(probe, probe->bpf->progs.inspect_files, query, answers);
	return answers;
}

GArray *inspect_files(struct probe *probe, pid_t pid, pid_t tid, uint64_t instance)
{
	return files(probe, (struct probe_query){ .type = PROBE_QUERY_FILES,
						  .pid = pid,
						  .tid = tid,
						  .value = instance });
}

GArray *inspect_ready(struct probe *probe, pid_t tid, int fd)
{
	struct probe_query query = { .type = PROBE_QUERY_READY, .tid = tid, .fd = fd };
	GArray *answers = g_array_new(FALSE, FALSE, sizeof(struct probe_file));

	ask(probe, probe->bpf->progs.inspect_threads, query, answers);
	return answers;
}

GArray *inspect_instances(struct probe *probe)
{
	return files(probe, (struct probe_query){ .type = PROBE_QUERY_INSTANCES });
}

GArray *inspect_pipe_ends(struct probe *probe, uint64_t inode)
{
	return files(probe, (struct probe_query){ .type = PROBE_QUERY_PIPE, .value = inode });
}

void inspect_adopt(struct probe *probe, pid_t pid, pid_t tid)
{
	struct probe_query query = { .type = PROBE_QUERY_ADOPT, .pid = pid, .tid = tid };

	ask(probe, probe->bpf->progs.adopt_threads, query, NULL);
}

void inspect_presume_stalled(struct probe *probe, pid_t tid, int fd, uint64_t since_ns)
{
	struct probe_query query = {
		.type = PROBE_QUERY_PRESUME, .tid = tid, .fd = fd, .value = since_ns
	};

	ask(probe, probe->bpf->progs.adopt_threads, query, NULL);
}
