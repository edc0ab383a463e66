/* The kernel's types, as far as the probes use them. CO-RE finds each field at load time. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define TASK_UNINTERRUPTIBLE 0x0002
#define TASK_STOPPED_OR_TRACED 0x000c
#define TASK_WAKING 0x0200
#define TASK_FROZEN 0x8000
#define PF_EXITING 0x00000004
#define PF_FROZEN 0x00010000 /* before TASK_FROZEN; since then on no user task */
#define PF_KTHREAD 0x00200000
#define JOBCTL_TRAP_FREEZE (1UL << 23)

#define RWSEM_WRITER_LOCKED 1
#define RWSEM_FLAG_WAITERS 2
#define RWSEM_OWNER_FLAGS 7

#define FMODE_WRITE 2
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFIFO 0010000
#define S_IFCHR 0020000
#define ANON_INODE_FS_MAGIC 0x09041934
#define PID_FS_MAGIC 0x50494446

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define TCP_LISTEN 10
#define RCV_SHUTDOWN 1

#define EPOLLOUT 0x004
#define EPOLLET (1U << 31)
#define IORING_ENTER_GETEVENTS 0x01
#define IORING_ENTER_REGISTERED_RING 0x10

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#ifdef __TARGET_ARCH_x86
struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, cs, sp;
};

struct thread_struct {
	unsigned long fsbase;
};
#else
struct pt_regs {
	__u64 regs[31];
	__u64 sp, pc, pstate, orig_x0;
	__s32 syscallno;
};

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
#endif

typedef struct {
	int counter;
} atomic_t;

struct list_head {
	struct list_head *next;
};

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct wait_queue_head {
	struct list_head head;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct timens_offsets {
	struct timespec64 monotonic;
};

struct time_namespace {
	struct timens_offsets offsets;
};

struct nsproxy {
	struct time_namespace *time_ns;
};

struct rq {
	struct task_struct *curr;
	__u64 clock;
	__u64 prev_steal_time_rq;
};

struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	__u64 throttled_clock_pelt_time;
	__u64 throttled_clock_task_time; /* its name before Linux 5.19 */
};

struct sched_entity {
	unsigned char sched_delayed;
	__u64 nr_migrations;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	unsigned long long run_delay, last_queued;
};

struct signal_struct {
	atomic_t live;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct io_uring_task {
	struct file *registered_rings[16];
};

typedef struct {
	__s64 counter;
} atomic64_t;

struct rw_semaphore {
	atomic64_t count, owner;
};

struct mm_struct {
	struct rw_semaphore mmap_lock;
};

struct restart_block {
	struct {
		struct pollfd *ufds;
		int nfds, has_timeout;
	} poll;
};

struct task_struct {
	unsigned int __state;
	void *stack;
	unsigned int flags;
	int on_cpu;
	struct sched_entity se;
	bool throttled;
	struct sched_info sched_info;
	struct mm_struct *mm;
	unsigned long jobctl;
	struct restart_block restart_block;
	int pid, tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long nvcsw, nivcsw;
	char comm[16];
	struct files_struct *files;
	struct io_uring_task *io_uring;
	struct nsproxy *nsproxy;
	struct signal_struct *signal;
	struct bpf_local_storage *bpf_storage;
	struct thread_struct thread;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_pgoff;
	struct mm_struct *vm_mm;
};

struct vm_fault {
	struct vm_area_struct *vma;
	unsigned long pgoff, address;
};

struct super_block {
	unsigned long s_magic;
};

struct inode {
	unsigned short i_mode;
	struct super_block *i_sb;
	unsigned long i_ino;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct dentry *dentry;
};

struct file {
	unsigned int f_mode;
	void *private_data;
	struct inode *f_inode;
	struct path f_path;
	struct hlist_head *f_ep;
};

struct pipe_inode_info {
	unsigned int head, tail, max_usage, writers;
};

struct eventfd_ctx {
	__u64 count;
};

struct timerfd_ctx {
	__u64 ticks;
};

struct io_uring {
	__u32 head, tail;
};

struct io_rings {
	struct io_uring cq;
};

struct io_ring_ctx {
	struct io_rings *rings;
};

struct eventpoll {
	struct wait_queue_head wq, poll_wait;
	struct list_head rdllist;
};

struct epoll_filefd {
	struct file *file;
};

struct epoll_event {
	__u32 events;
	__u64 data;
};

struct epitem {
	struct list_head rdllink;
	struct epoll_filefd ffd;
	struct eventpoll *ep;
	struct hlist_node fllink;
	struct epoll_event event;
};

struct in6_addr {
	__u8 bytes[16];
};

struct sock_common {
	__be32 skc_daddr, skc_rcv_saddr;
	__u32 skc_portpair;
	__be16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	unsigned char skc_state;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sk_buff_head {
	struct sk_buff *next;
	__u32 qlen;
};

struct refcount_struct {
	atomic_t refs;
};

struct sock {
	struct sock_common __sk_common;
	struct sk_buff_head sk_receive_queue;
	struct refcount_struct sk_wmem_alloc;
	int sk_sndbuf, sk_wmem_queued;
	__u32 sk_ack_backlog;
	__u8 sk_shutdown;
};

struct socket {
	short type;
	struct sock *sk;
};

struct request_sock {
	struct sock_common __req_common;
};

struct request_sock_queue {
	struct request_sock *rskq_accept_head;
};

struct inet_connection_sock {
	struct request_sock_queue icsk_accept_queue;
};

struct tcp_sock {
	__u32 rcv_nxt, copied_seq, write_seq;
};

struct sockaddr_un {
	char sun_path[108];
};

struct unix_address {
	struct sockaddr_un name[1];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

struct bpf_iter__task_file {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	__u32 fd;
	struct file *file;
};

#pragma clang attribute pop

/* For a field whose width differs between kernels. */
#define READ_NUMBER(pointer, field) BPF_CORE_READ_BITFIELD_PROBED(pointer, field)

#define CONTAINER_OF(pointer, type, field) \
	((type *)((char *)(pointer)-bpf_core_field_offset(((type *)0)->field)))

#define ADDRESS_OF(pointer, field) __builtin_preserve_access_index(&(pointer)->field)

/* The verifier lets no typed pointer into a global function, nor arithmetic leave its object. */
static __always_inline __u64 address_as_number(const void *pointer)
{
	__u64 number = 0;

	bpf_probe_read_kernel(&number, sizeof(number), &pointer);
	return number;
}
