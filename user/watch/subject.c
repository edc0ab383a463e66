#include "watch/subject.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/procfs.h"
#include "stall/calls.h"

static char *peek_path(pid_t tid, uint64_t address)
{
	char path[PATH_MAX];

	return g_strndup(path, peek_resident(tid, address, path, sizeof(path)));
}

/* The owner of a priority-inheriting futex, or of a contended glibc mutex. */
static pid_t peek_lock_owner(const struct probe_snapshot *snapshot)
{
	int command = snapshot->args[1] & FUTEX_CMD_MASK;
	struct {
		uint32_t word, count, owner;
	} mutex = {};

	peek_resident(snapshot->self.tid, snapshot->args[0], &mutex, sizeof(mutex));
	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
		return mutex.word & FUTEX_TID_MASK;
	return (uint32_t)snapshot->args[2] == 2 && mutex.word == 2 ? mutex.owner : 0;
}

static enum operand operand_of(const struct probe_snapshot *snapshot)
{
	const struct call *call = call_find(snapshot->self.syscall);

	return snapshot->wait.kind ? OPERAND_SET : call ? call->operand : OPERAND_NONE;
}

struct subject subject_peek(struct probe *probe, const struct probe_snapshot *snapshot)
{
	enum operand operand = operand_of(snapshot);
	pid_t tid = snapshot->self.tid;
	struct subject subject = {};

	if (operand == OPERAND_PATH || operand == OPERAND_PATH_AT)
		subject.path = peek_path(tid, snapshot->args[operand == OPERAND_PATH_AT]);
	else if (operand == OPERAND_FUTEX)
		subject.lock_owner = peek_lock_owner(snapshot);
	else if (operand == OPERAND_SET)
		subject.poll_set = peek_poll_set(probe, tid, &snapshot->wait);
	return subject;
}

void subject_clear(struct subject *subject)
{
	g_clear_pointer(&subject->poll_set, g_array_unref);
	g_clear_pointer(&subject->path, g_free);
}

/* Reading the link touches neither the file nor its file system. */
static char *descriptor_path(pid_t tid, int fd)
{
	g_autofree char *link = fd == AT_FDCWD ? g_strdup_printf("/proc/%d/cwd", tid) :
						 g_strdup_printf("/proc/%d/fd/%d", tid, fd);

	return g_file_read_link(link, NULL);
}

char *file_name(struct probe *probe, pid_t tid, const struct probe_file *file)
{
	struct probe_snapshot snapshot = {};

	if (file->type == PROBE_FILE_UNIX)
		inspect_thread(probe, tid, file->fd, &snapshot);
	return file_socket_name(file, snapshot.unix_path) ?: descriptor_path(tid, file->fd);
}

static char *whole_path(pid_t tid, int directory_fd, const char *path)
{
	g_autofree char *directory = *path == '/' ? NULL : descriptor_path(tid, directory_fd);

	return directory ? g_build_filename(directory, path, NULL) : g_strdup(path);
}

/* The file that a page fault waits for, or NULL for anonymous memory. */
static char *faulting_path(struct probe *probe, const struct probe_snapshot *snapshot)
{
	uint64_t address = snapshot->fault_address;
	struct procfs_mapping mapping;
	g_autofree char *maps = NULL;

	if (memory_lock_await((struct memory_lock){ probe, snapshot->mm }))
		maps = procfs_read(snapshot->self.tid, "maps", NULL);
	for (char *rest = maps; procfs_next_mapping(&rest, &mapping);) {
		if (*mapping.name == '/' && mapping.start <= address && address < mapping.end)
			return g_strdup(mapping.name);
	}
	return NULL;
}

static void describe_wait(struct probe *probe, const struct thread *thread,
			  const struct probe_snapshot *snapshot, const struct subject *subject,
			  struct sample *sample)
{
	g_autoptr(GArray) files = NULL;
	const struct probe_file *file;

	sample->wait = snapshot->wait;
	/* What an io_uring waits for cannot be seen. */
	if (snapshot->wait.kind == PROBE_IO_URING) {
		sample->scene.file.type = PROBE_FILE_IO_URING;
		return;
	}
	files = watched_files(probe, thread->pid, thread->tid, &snapshot->wait, subject->poll_set);
	sample->wait_listens = files_have(files, PROBE_FILE_LISTENS);
	sample->wait_watches_loop = files_include(files, probe_wait_instance(&thread->slot->wait));
	file = cause_pick_file(files);
	if (file)
		sample->scene.file = *file;
	else if (subject->poll_set && subject->poll_set->len)
		sample->scene.file.type = PROBE_FILE_OTHER;
}

/* The child that a wait4() or waitid() names, or 0. */
static pid_t awaited_child(const struct probe_snapshot *snapshot)
{
	if (snapshot->self.syscall == SYS_wait4)
		return MAX((pid_t)snapshot->args[0], 0);
	if (snapshot->self.syscall == SYS_waitid && snapshot->args[0] == P_PID)
		return snapshot->args[1];
	return 0;
}

static void describe_child(struct probe *probe, const struct episode *episode,
			   const struct probe_snapshot *snapshot, struct sample *sample)
{
	struct probe_witnesses seen = episode->thread->slot->witnesses;
	pid_t awaited = awaited_child(snapshot), pid = seen.child.pid;
	struct probe_snapshot child;

	if (awaited && awaited != (pid_t)seen.child.own_tid)
		pid = snapshot->self.tid == snapshot->self.own_tid ? awaited : 0;
	else if (!awaited && seen.forked_ns <= episode->start_ns)
		pid = 0;
	if (!inspect_thread(probe, pid, 0, &child)) {
		sample->scene.has_child = true;
		sample->child = child.self;
	}
}

void subject_describe(struct probe *probe, const struct episode *episode,
		      const struct probe_snapshot *snapshot, const struct subject *subject,
		      struct sample *sample)
{
	enum operand operand = operand_of(snapshot);
	pid_t tid = snapshot->self.tid;

	sample->scene.syscall =
		snapshot->wait.kind ? snapshot->wait.syscall : snapshot->self.syscall;
	describe_child(probe, episode, snapshot, sample);
	if (operand == OPERAND_FD)
		sample->scene.file = snapshot->file;
	else if (operand == OPERAND_SET)
		describe_wait(probe, episode->thread, snapshot, subject, sample);

	sample->scene.faults = snapshot->fault_address;
	if (snapshot->fault_address)
		sample->resource = faulting_path(probe, snapshot);
	else if (subject->path)
		sample->resource = whole_path(
			tid, operand == OPERAND_PATH_AT ? (int)snapshot->args[0] : AT_FDCWD,
			subject->path);
	else if (sample->scene.file.file)
		sample->resource = file_name(probe, tid, &sample->scene.file);
}
