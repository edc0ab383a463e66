#include "watch/process.h"

#include <sys/pidfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "watch/model.h"

/* Finding a pipe's other end takes a walk over every descriptor on the host. */
#define PIPE_WALK_DUTY 1000

static unsigned int process_hash(const void *process)
{
	return ((const struct process *)process)->pid;
}

static gboolean process_equal(const void *x, const void *y)
{
	const struct process *a = x, *b = y;

	return a->pid == b->pid && a->image == b->image;
}

static void process_free(void *data)
{
	struct process *process = data;

	space_free(process->space);
	origin_clear(&process->origin);
	g_ptr_array_unref(process->loops);
	if (process->pidfd >= 0)
		close(process->pidfd);
	g_free(process);
}

void processes_init(struct processes *processes, struct probe *probe, const struct rule *rules,
		    char *const *debug_dirs)
{
	*processes = (struct processes){
		.probe = probe,
		.rules = rules,
		.symbols = symbols_new(debug_dirs),
		.table = g_hash_table_new_full(process_hash, process_equal, process_free, NULL),
	};
}

void processes_clear(struct processes *processes)
{
	g_clear_pointer(&processes->table, g_hash_table_unref);
	symbols_free(processes->symbols);
}

/* Updates `target`, since a rule with selectors may have claimed the process since it was read. */
static bool is_current(struct processes *processes, pid_t pid, struct probe_target *target)
{
	struct probe_target now;

	if (probe_target_get(processes->probe, pid, &now) || now.image != target->image)
		return false;
	*target = now;
	return true;
}

/* The first thread that is asked may have exited. */
static void find_memory_lock(struct process *process, pid_t tid)
{
	struct memory_lock *lock = &process->memory_lock;
	struct probe_snapshot snapshot;

	if (!lock->mm && !inspect_thread(lock->probe, tid, 0, &snapshot))
		lock->mm = snapshot.mm;
}

static bool may_be_read(void *process)
{
	return memory_lock_await(((struct process *)process)->memory_lock);
}

struct process *process_get(struct processes *processes, pid_t pid, pid_t tid,
			    struct probe_target *target)
{
	struct process wanted = { .pid = pid, .image = target->image };
	struct process *process = g_hash_table_lookup(processes->table, &wanted);
	bool current;

	if (process) {
		target->threshold_ns = process->rule->threshold_ns;
		target->rule = process->rule - processes->rules;
		process->users++;
		find_memory_lock(process, tid);
		return process;
	}

	process = g_memdup2(&wanted, sizeof(wanted));
	/* The descriptor is the right process's only if that is still there afterwards. */
	process->pidfd = pidfd_open(pid, 0);
	origin_read(pid, &process->origin);
	process->memory_lock.probe = processes->probe;
	find_memory_lock(process, tid);
	current = is_current(processes, pid, target);
	process->rule = &processes->rules[target->rule];
	process->named = target->named;
	process->users = 1;
	process->loops = g_ptr_array_new();
	process->space = space_new(processes->symbols, pid, process->rule->app_roots);
	space_guard(process->space, may_be_read, process);
	lock_init(&process->capture_lock);
	if (!current) {
		space_retire(process->space);
		if (process->pidfd >= 0)
			close(process->pidfd);
		process->pidfd = -1;
	}
	g_hash_table_add(processes->table, process);
	return process;
}

void process_put(struct processes *processes, struct process *process)
{
	if (process && !--process->users)
		g_hash_table_remove(processes->table, process);
}

bool process_notice_end(struct processes *processes, struct process *process)
{
	struct probe_target target = { .image = process->image };

	if (is_current(processes, process->pid, &target))
		return false;
	space_retire(process->space);
	return true;
}

struct stack *process_unwind(struct process *process, const struct capture *capture,
			     enum space_detail detail)
{
	return capture->stack ? space_unwind(process->space, capture, detail) : NULL;
}

void process_capture(struct process *process, struct capture *capture)
{
	if (!process)
		return;
	pthread_mutex_lock(&process->capture_lock);
	space_capture(process->space, capture);
	pthread_mutex_unlock(&process->capture_lock);
}

static pid_t only_other_holder(const GArray *ends, pid_t pid, const struct probe_file *end)
{
	pid_t holder = 0;

	for_each_file(other, ends) {
		if (!((other->flags ^ end->flags) & PROBE_FILE_WRITES) || (pid_t)other->pid == pid)
			continue;
		if (holder && holder != (pid_t)other->pid)
			return 0;
		holder = other->pid;
	}
	return holder;
}

const struct probe_peer *process_pipe_peer(struct probe *probe, struct process *process,
					   const struct probe_file *end)
{
	uint64_t began_ns = clock_now_ns();
	struct probe_snapshot snapshot = {};
	g_autoptr(GArray) ends = NULL;

	if (end->inode == process->pipe_inode && began_ns < process->pipe_stale_ns)
		return &process->pipe_peer;
	ends = inspect_pipe_ends(probe, end->inode);
	inspect_thread(probe, only_other_holder(ends, process->pid, end), 0, &snapshot);
	process->pipe_inode = end->inode;
	process->pipe_stale_ns = began_ns + (clock_now_ns() - began_ns) * PIPE_WALK_DUTY;
	process->pipe_peer = snapshot.self;
	return &process->pipe_peer;
}
