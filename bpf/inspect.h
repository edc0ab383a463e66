/* Programs that answer user space's questions about threads and descriptors. */
#pragma once

#include "sched.h"
#include "waits.h"

/* How much of a kernel stack is searched for the page fault's own record. */
#define FAULT_SEARCH_WORDS 256
#define MANY_FILES 512

/* User space asks one question at a time. */
struct probe_query query;
struct probe_snapshot snapshot;

static __always_inline bool task_is_asked_for(struct task_struct *task)
{
	return !(task->flags & (PF_KTHREAD | PF_EXITING)) &&
	       (!query.tid || task_tid(task) == query.tid) &&
	       (!query.pid || task_pid(task) == query.pid);
}

static __always_inline void calibrate(void)
{
	struct task_struct *self = bpf_get_current_task_btf();
	struct pid *pid = BPF_CORE_READ(self, thread_pid);
	struct upid *upid;

	own_kernel_pid = self->tgid;
	own_pid_level = BPF_CORE_READ(pid, level);
	upid = upid_at(pid, own_pid_level);
	own_pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	if (bpf_core_field_exists(self->nsproxy->time_ns->offsets))
		clock_offset_ns = BPF_CORE_READ(self, nsproxy, time_ns, offsets.monotonic.tv_sec) *
					  1000000000 +
				  BPF_CORE_READ(self, nsproxy, time_ns, offsets.monotonic.tv_nsec);
}

static __always_inline enum probe_state task_state_now(struct task_struct *task)
{
	if (READ_NUMBER(task, on_cpu))
		return PROBE_RUNNING;
	if (!task->__state || (task->__state & TASK_WAKING))
		return PROBE_RUNQUEUE;
	return task_is_stopped(task) ? PROBE_STOPPED : PROBE_BLOCKED;
}

/* Fills in the wait that a thread which is off its CPU is in, if it is in one. */
static __always_inline void wait_of(struct task_struct *task, struct probe_wait *wait)
{
	struct pt_regs *regs = user_regs(task);
	int syscall = REGS_SYSCALL(regs), kind;

#ifdef __NR_poll
	/* A restarted call keeps its arguments, and the task has a record of a poll's. */
	if (syscall == __NR_restart_syscall &&
	    (__u64)BPF_CORE_READ(task, restart_block.poll.ufds) == REGS_ARG0(regs) &&
	    BPF_CORE_READ(task, restart_block.poll.nfds) == (int)REGS_ARG1(regs) &&
	    REGS_ARG0(regs) > 0xffff &&
	    (__u32)BPF_CORE_READ(task, restart_block.poll.has_timeout) ==
		    ((int)REGS_ARG2(regs) >= 0))
		syscall = __NR_poll;
#endif
	kind = call_kind(syscall);
	*wait = (struct probe_wait){};
	if (kind == PROBE_IO_URING && !(REGS_ARG3(regs) & IORING_ENTER_GETEVENTS))
		return;
	/* An io_uring worker has its maker's registers, all but a stack pointer. */
	if (kind > PROBE_NO_WAIT && regs->sp && regs_are_native(regs))
		wait_decode(task, regs, syscall, kind, wait);
}

/* Takes the address from a struct vm_fault at `candidate`, if its fields agree that it is one. */
__noinline int fault_at(__u64 candidate)
{
	struct vm_fault *fault = (struct vm_fault *)candidate;
	struct vm_area_struct *vma = BPF_CORE_READ(fault, vma);
	__u64 address = BPF_CORE_READ(fault, address);

	/* Most words fail this, which saves reading through them. */
	if ((__s64)vma >= 0 || (__s64)address <= 0 || (address & 0xfff))
		return 0;
	if ((__u64)BPF_CORE_READ(vma, vm_mm) != snapshot.mm ||
	    address < BPF_CORE_READ(vma, vm_start) || address >= BPF_CORE_READ(vma, vm_end))
		return 0;
	snapshot.fault_address = address;
	return 1;
}

/* No task field holds the address, and a hook for it would tax every page fault on the host. */
static __always_inline void find_fault(struct task_struct *task)
{
	__u64 word = address_as_number(user_regs(task));

	for (int i = 0; i < FAULT_SEARCH_WORDS; i++) {
		word -= sizeof(word);
		if (fault_at(word))
			break;
	}
}

__noinline int snapshot_file(__u64 file)
{
	describe_file(file, &snapshot.file);
	if (snapshot.file.type == PROBE_FILE_UNIX)
		describe_unix_path(file, snapshot.unix_path);
	else if (snapshot.file.type == PROBE_FILE_EPOLL)
		snapshot.events_wait = epoll_has_events(file);
	return 0;
}

static __always_inline void snapshot_hog(struct task_struct *on_cpu)
{
	if (on_cpu == bpf_get_current_task_btf())
		on_cpu = displaced_task();
	if (on_cpu)
		peer_set(&snapshot.hog, on_cpu, -1);
}

static __always_inline void snapshot_take(struct task_struct *task)
{
	struct pt_regs *regs = user_regs(task);
	struct slot slot = slot_of(task);
	int syscall = REGS_SYSCALL(regs);
	bool on_storage = task->__state & TASK_UNINTERRUPTIBLE;
	int fd = query.fd >= 0 ? query.fd : (int)REGS_ARG0(regs);
	long size;

	snapshot.switches = task->nvcsw + task->nivcsw;
	snapshot.state = task_state_now(task);
	peer_set(&snapshot.self, task, syscall);
	snapshot.args[0] = REGS_ARG0(regs), snapshot.args[1] = REGS_ARG1(regs);
	snapshot.args[2] = REGS_ARG2(regs), snapshot.args[3] = REGS_ARG3(regs);
	snapshot.args[4] = REGS_ARG4(regs), snapshot.args[5] = REGS_ARG5(regs);
	regs_copy(task, &snapshot.regs);
	snapshot.loop_closed = slot.at && loop_is_closed(task, slot.at);
	snapshot.mm = (__u64)BPF_CORE_READ(task, mm);
	snapshot.many_files = task->files->fdt->max_fds > MANY_FILES;
	snapshot.events_wait = false;
	snapshot.unix_path[0] = '\0';
	/* A socket's own waits can be interrupted, so this one is for the data to send. */
	if (query.fd < 0 && syscall == __NR_sendfile && on_storage)
		fd = REGS_ARG1(regs);
	snapshot_file(file_of(task, fd));
	snapshot.file.fd = fd;
	wait_of(task, &snapshot.wait);

	snapshot.hog.pid = 0;
	snapshot.fault_address = 0;
	snapshot.kernel_depth = 0;
	if (snapshot.state == PROBE_RUNNING || query.fd >= 0)
		return;
	size = bpf_get_task_stack(task, snapshot.kernel, sizeof(snapshot.kernel), 0);
	snapshot.kernel_depth = size > 0 ? (__u64)size / sizeof(__u64) : 0;
	if (snapshot.state == PROBE_RUNQUEUE && bpf_core_field_exists(task->se.cfs_rq))
		snapshot_hog(BPF_CORE_READ(task, se.cfs_rq, rq, curr));
	else if (syscall < 0 || (on_storage && snapshot.file.type >= PROBE_FILE_PIPE &&
				 snapshot.file.type <= PROBE_FILE_SOCKET))
		find_fault(task);
}

/* The slot of a thread that is not the running one, with a clock that starts now if it is new. */
static __always_inline struct slot slot_for_other(struct task_struct *task, struct moment *now)
{
	struct slot slot = slot_of(task);
	struct probe_target *target;

	*now = (struct moment){ .ns = now_ns() };
	if (slot.at) {
		now->spent = slot.at->clock.spent;
		return slot;
	}
	target = target_of(task);
	if (target)
		slot = slot_take(task, target);
	if (slot.at) {
		slot.at->clock.since_ns = now->ns;
		slot.at->clock.state = task_state_now(task);
		queueing_mark(slot.at, task);
	}
	return slot;
}

/* Does for a thread that already sleeps in a wait what the hooks would have done. */
static __always_inline void adopt(struct task_struct *task)
{
	enum probe_state state = task_state_now(task);
	struct probe_thread *thread;
	struct probe_wait wait;
	struct probe_key *key;
	struct moment now;
	struct slot slot;

	wait_of(task, &wait);
	if (!wait.kind || (state != PROBE_BLOCKED && state != PROBE_STOPPED))
		return;
	slot = slot_for_other(task, &now);
	thread = slot.at;
	if (!thread || thread->spare || thread->clock.state == PROBE_IDLE)
		return;

	key = key_find(thread, &wait);
	if (key ? key->role == PROBE_NESTED : thread->wait.kind != PROBE_NO_WAIT)
		return;
	if (!key || key->role == PROBE_LEAD) {
		loop_leave(slot, &now);
		key = key_add(thread, &wait, PROBE_LEAD);
		key->announced = key_announce_bare(slot, &wait, &now, PROBE_LEAD, false);
	}
	own_wait_enter(thread, user_regs(task), &wait, now.ns);
	thread->deadline_ns = PROBE_FOREVER;
	thread->start_ns = 0;
	thread->start_spent = now.spent;
	thread->clock.state = PROBE_IDLE;
	/* If it woke meanwhile, the hooks may have missed that. */
	if (task_state_now(task) != state)
		thread->clock.state = PROBE_RUNNING;
}

static __always_inline void presume_stalled(struct task_struct *task)
{
	struct probe_wait wait = { .kind = PROBE_EPOLL, .fd = query.fd };
	struct moment now;
	struct slot slot = slot_for_other(task, &now);

	wait.file = file_of(task, query.fd);
	if (!slot.at || slot.at->wait.kind || slot.at->spare ||
	    !key_announce_bare(slot, &wait, &now, PROBE_LEAD, false))
		return;
	/* A thread that has slept all along has been in its present state since then. */
	if (slot.at->clock.state != PROBE_RUNNING && slot.at->clock.since_ns == now.ns)
		slot.at->clock.since_ns = query.value;
	slot.at->wait = wait;
	now.ns = query.value;
	iteration_begin(slot.at, &now);
}

static __always_inline void list_ready(struct seq_file *answers, __u64 instance)
{
	struct probe_file file = {};
	__u64 node = 0;

	for (int i = 0; i < PROBE_MAX_READY && (node = describe_ready(node, instance, &file)); i++)
		bpf_seq_write(answers, &file, sizeof(file));
}

SEC("iter/task")
int inspect_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (query.type == PROBE_QUERY_CALIBRATE) {
		calibrate();
	} else if (!task || !task_is_asked_for(task)) {
		return 0;
	} else if (query.type == PROBE_QUERY_READY) {
		list_ready(ctx->meta->seq, file_of(task, query.fd));
	} else {
		snapshot_take(task);
		bpf_seq_write(ctx->meta->seq, &snapshot, sizeof(snapshot));
	}
	return 0;
}

SEC("iter/task")
int adopt_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task || !task_is_asked_for(task))
		return 0;
	if (query.type == PROBE_QUERY_ADOPT)
		adopt(task);
	else
		presume_stalled(task);
	return 0;
}

SEC("iter/task_file")
int inspect_files(struct bpf_iter__task_file *ctx)
{
	struct task_struct *task = ctx->task;
	struct probe_file file = {};
	__u64 address;
	__u32 pid;

	if (!task || !ctx->file)
		return 0;
	pid = task_pid(task);
	if (query.pid && pid != query.pid)
		return 0;

	address = address_as_number(ctx->file);
	if (query.type == PROBE_QUERY_PIPE &&
	    BPF_CORE_READ((struct file *)address, f_inode, i_ino) != query.value)
		return 0;
	describe_file(address, &file);
	if ((query.type == PROBE_QUERY_PIPE && file.type != PROBE_FILE_PIPE) ||
	    (query.type == PROBE_QUERY_INSTANCES && file.type != PROBE_FILE_EPOLL))
		return 0;
	if (query.type == PROBE_QUERY_INSTANCES && !target_of(task))
		return 0;
	if (query.type == PROBE_QUERY_FILES && query.value)
		describe_registration((struct file *)address, query.value, &file);
	file.pid = pid;
	file.fd = ctx->fd;
	bpf_seq_write(ctx->meta->seq, &file, sizeof(file));
	return 0;
}

/* Run directly, since an iterator would cost more than most reads that this is asked before. */
SEC("raw_tp")
int inspect_memory_lock(__u64 *ctx)
{
	struct mm_struct *mm = (struct mm_struct *)ctx[0];
	struct task_struct *writer;
	__u64 count;

	if (!bpf_core_field_exists(mm->mmap_lock.count))
		return PROBE_LOCK_FREE;
	count = BPF_CORE_READ(mm, mmap_lock.count.counter);
	if (!(count & RWSEM_WRITER_LOCKED))
		return count & RWSEM_FLAG_WAITERS ? PROBE_LOCK_STUCK : PROBE_LOCK_FREE;
	writer = (void *)(BPF_CORE_READ(mm, mmap_lock.owner.counter) & ~RWSEM_OWNER_FLAGS);
	return BPF_CORE_READ(writer, __state) ? PROBE_LOCK_STUCK : PROBE_LOCK_BUSY;
}
