/* What kind of file a descriptor is and what waits in it, read without touching it. */
#pragma once

#include <loopwatch_inspect.h>

#include "kernel.h"

/* An epoll instance that is shared by more loops than this is missed by the others. */
#define MAX_REGISTRATIONS 128
#define MAX_READY_CHECKED 16

static __always_inline __u64 file_of(struct task_struct *task, int fd)
{
	struct fdtable *table = task->files->fdt;
	__u64 file = 0;

	if ((__u32)fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(file), table->fd + (__u32)fd);
	return file;
}

static __always_inline bool file_listens(__u64 address)
{
	struct file *file = (struct file *)address;
	struct socket *socket = BPF_CORE_READ(file, private_data);

	return (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFSOCK &&
	       BPF_CORE_READ(socket, sk, __sk_common.skc_state) == TCP_LISTEN;
}

static __always_inline struct io_rings *rings_of(__u64 address)
{
	struct file *file = (struct file *)address;
	struct io_ring_ctx *ring = BPF_CORE_READ(file, private_data);

	return bpf_core_type_exists(struct io_rings) ? BPF_CORE_READ(ring, rings) : NULL;
}

static __always_inline bool list_has_items(struct list_head *head)
{
	return BPF_CORE_READ(head, next) != head;
}

static __always_inline void describe_address(struct sock *sk, bool ipv6, struct probe_file *out)
{
	struct sock_common *common = (struct sock_common *)sk;

	out->port = BPF_CORE_READ(common, skc_num);
	out->peer_port = bpf_ntohs(BPF_CORE_READ(common, skc_dport));
	if (!ipv6) {
		bpf_probe_read_kernel(out->address, 4,
				      out->peer_port ? ADDRESS_OF(common, skc_daddr) :
						       ADDRESS_OF(common, skc_rcv_saddr));
	} else if (bpf_core_field_exists(common->skc_v6_daddr)) {
		out->flags |= PROBE_FILE_IPV6;
		bpf_probe_read_kernel(out->address, 16,
				      out->peer_port ? ADDRESS_OF(common, skc_v6_daddr) :
						       ADDRESS_OF(common, skc_v6_rcv_saddr));
	}
}

static __always_inline void describe_tcp(struct sock *sk, struct probe_file *out)
{
	struct inet_connection_sock *listener = (struct inet_connection_sock *)sk;
	struct tcp_sock *tcp = (struct tcp_sock *)sk;
	__u32 copied = BPF_CORE_READ(tcp, copied_seq);

	out->type = PROBE_FILE_TCP;
	if (out->flags & PROBE_FILE_LISTENS) {
		out->pending = BPF_CORE_READ(sk, sk_ack_backlog);
		out->progress = BPF_CORE_READ(listener, icsk_accept_queue.rskq_accept_head,
					      __req_common.skc_portpair);
	} else {
		out->pending = BPF_CORE_READ(tcp, rcv_nxt) - copied;
		out->progress = (__u64)BPF_CORE_READ(tcp, write_seq) << 32 | copied;
	}
}

static __always_inline void describe_socket(struct socket *socket, struct probe_file *out)
{
	struct sock *sk = BPF_CORE_READ(socket, sk);
	struct unix_sock *local = (struct unix_sock *)sk;
	int family = BPF_CORE_READ(sk, __sk_common.skc_family), type = BPF_CORE_READ(socket, type);
	__u32 unsent =
		BPF_CORE_READ(sk, sk_wmem_queued) + BPF_CORE_READ(sk, sk_wmem_alloc.refs.counter);

	out->type = PROBE_FILE_SOCKET;
	out->pending = BPF_CORE_READ(sk, sk_receive_queue.qlen);
	out->progress = (__u64)BPF_CORE_READ(sk, sk_receive_queue.next) + unsent;
	out->flags |=
		(BPF_CORE_READ(sk, __sk_common.skc_state) == TCP_LISTEN) * PROBE_FILE_LISTENS |
		(READ_NUMBER(sk, sk_shutdown) & RCV_SHUTDOWN) * PROBE_FILE_HUNG_UP |
		(unsent < (__u32)BPF_CORE_READ(sk, sk_sndbuf) / 4) * PROBE_FILE_HAS_ROOM;

	if (family == AF_UNIX) {
		struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(local, peer);

		out->type = PROBE_FILE_UNIX;
		if (BPF_CORE_READ(local, addr))
			out->flags |= PROBE_FILE_NAMED;
		else if (peer && !BPF_CORE_READ(peer, addr))
			out->flags |= PROBE_FILE_PAIRED;
	} else if (family == AF_INET || family == AF_INET6) {
		describe_address(sk, family == AF_INET6, out);
		if (type == SOCK_STREAM)
			describe_tcp(sk, out);
		else if (type == SOCK_DGRAM)
			out->type = PROBE_FILE_UDP;
	}
}

static __always_inline void describe_pipe(struct pipe_inode_info *pipe, struct probe_file *out)
{
	__u32 head = BPF_CORE_READ(pipe, head), tail = BPF_CORE_READ(pipe, tail);

	out->type = PROBE_FILE_PIPE;
	out->progress = (__u64)head << 32 | tail;
	if (out->flags & PROBE_FILE_WRITES) {
		if (head - tail < BPF_CORE_READ(pipe, max_usage))
			out->flags |= PROBE_FILE_HAS_ROOM;
	} else {
		out->pending = head - tail;
		if (!BPF_CORE_READ(pipe, writers))
			out->flags |= PROBE_FILE_HUNG_UP;
	}
}

/* Anonymous files differ only in their names, and these differ in their first eight bytes. */
static __always_inline void describe_anonymous(struct file *file, struct probe_file *out)
{
	void *private = BPF_CORE_READ(file, private_data);
	__u64 name = 0;

	bpf_probe_read_kernel(&name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
	if (name == *(const __u64 *)"[eventpo") {
		struct eventpoll *epoll = private;

		out->type = PROBE_FILE_EPOLL;
		if (list_has_items(ADDRESS_OF(epoll, wq.head)) ||
		    list_has_items(ADDRESS_OF(epoll, poll_wait.head)))
			out->flags |= PROBE_FILE_POLLED;
	} else if (name == *(const __u64 *)"[eventfd") {
		out->type = PROBE_FILE_EVENT;
		out->pending = BPF_CORE_READ((struct eventfd_ctx *)private, count) != 0;
	} else if (name == *(const __u64 *)"[timerfd") {
		out->type = PROBE_FILE_TIMER;
		out->pending = BPF_CORE_READ((struct timerfd_ctx *)private, ticks) != 0;
	} else if (name == *(const __u64 *)"[io_urin" && bpf_core_type_exists(struct io_rings)) {
		struct io_rings *rings = rings_of((__u64)file);

		out->type = PROBE_FILE_IO_URING;
		out->pending = BPF_CORE_READ(rings, cq.tail) - BPF_CORE_READ(rings, cq.head);
	} else {
		out->type =
			name == *(const __u64 *)"[pidfd]" ? PROBE_FILE_PROCESS : PROBE_FILE_OTHER;
	}
}

/* Global, so that the verifier walks it once and not once per call. */
__noinline int describe_file(__u64 address, struct probe_file *out)
{
	struct file *file = (struct file *)address;
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u64 magic = BPF_CORE_READ(inode, i_sb, s_magic);
	int format = BPF_CORE_READ(inode, i_mode) & S_IFMT;

	if (!out)
		return 0;
	*out = (struct probe_file){ .file = address, .inode = BPF_CORE_READ(inode, i_ino) };
	if (!inode)
		return 0;

	out->flags = !!(BPF_CORE_READ(file, f_mode) & FMODE_WRITE) * PROBE_FILE_WRITES;
	if (magic == ANON_INODE_FS_MAGIC)
		describe_anonymous(file, out);
	else if (magic == PID_FS_MAGIC)
		out->type = PROBE_FILE_PROCESS;
	else if (format == S_IFSOCK)
		describe_socket(BPF_CORE_READ(file, private_data), out);
	else if (format == S_IFIFO)
		describe_pipe(BPF_CORE_READ(file, private_data), out);
	else
		out->type = format == S_IFCHR ? PROBE_FILE_DEVICE : PROBE_FILE_DISK;
	return 0;
}

/* Adds what the epoll instance `instance` has registered for the file, if anything. */
static __always_inline void describe_registration(struct file *file, __u64 instance,
						  struct probe_file *out)
{
	struct eventpoll *epoll = BPF_CORE_READ((struct file *)instance, private_data);
	struct hlist_node *node = BPF_CORE_READ(file, f_ep, first);

	for (int i = 0; i < MAX_REGISTRATIONS && node; i++) {
		struct epitem *item = CONTAINER_OF(node, struct epitem, fllink);

		if (BPF_CORE_READ(item, ep) == epoll) {
			out->flags |= PROBE_FILE_WATCHED;
			out->events = BPF_CORE_READ(item, event.events);
			out->data = BPF_CORE_READ(item, event.data);
			return;
		}
		node = BPF_CORE_READ(node, next);
	}
}

/*
 * Describes the item after `node` (0 for the first) of an instance's ready list, and returns its
 * node. Returns 0 at the list's end, also if a wait has taken the list away meanwhile. The
 * descriptor is not known.
 */
__noinline long describe_ready(__u64 node, __u64 instance, struct probe_file *out)
{
	struct eventpoll *epoll = BPF_CORE_READ((struct file *)instance, private_data);
	struct list_head *head = ADDRESS_OF(epoll, rdllist);
	struct list_head *next = BPF_CORE_READ((struct list_head *)node ?: head, next);
	struct epitem *item = CONTAINER_OF(next, struct epitem, rdllink);

	if (!out || next == head || (__u64)next == node || BPF_CORE_READ(item, ep) != epoll)
		return 0;
	describe_file((__u64)BPF_CORE_READ(item, ffd.file), out);
	out->events = BPF_CORE_READ(item, event.events);
	return (__u64)next;
}

/* A level-triggered item stays on the ready list after delivery, so each is checked. */
static __always_inline bool epoll_has_events(__u64 instance)
{
	struct probe_file file = {};
	__u64 node = 0;

	for (int i = 0; i < MAX_READY_CHECKED && (node = describe_ready(node, instance, &file));
	     i++)
		if (file.pending || (file.flags & PROBE_FILE_HUNG_UP) ||
		    ((file.events & (EPOLLET | EPOLLOUT)) == EPOLLOUT &&
		     (file.flags & PROBE_FILE_HAS_ROOM)))
			return true;
	return false;
}

/* The address that a Unix socket is connected to, or else its own. */
static __always_inline void describe_unix_path(__u64 address, char *out)
{
	struct socket *socket = BPF_CORE_READ((struct file *)address, private_data);
	struct unix_sock *local = (struct unix_sock *)BPF_CORE_READ(socket, sk);
	struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(local, peer);
	struct unix_address *name = BPF_CORE_READ(peer, addr) ?: BPF_CORE_READ(local, addr);
	struct sockaddr_un *path = (struct sockaddr_un *)ADDRESS_OF(name, name);

	if (name)
		bpf_probe_read_kernel_str(out, sizeof(path->sun_path), ADDRESS_OF(path, sun_path));
}
