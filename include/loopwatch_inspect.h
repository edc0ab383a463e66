/* Questions that user space puts to the probes' iterators, and their answers. */
#pragma once

#include <loopwatch_probe.h>

#define PROBE_KERNEL_DEPTH 48
#define PROBE_MAX_READY 400 /* their descriptions fit the kernel's buffer for one answer */
#define PROBE_UNIX_PATH_BYTES 112

enum probe_file_type {
	PROBE_FILE_NONE,
	PROBE_FILE_DISK, /* a regular file, a directory or a block device */
	PROBE_FILE_DEVICE,
	PROBE_FILE_PIPE,
	PROBE_FILE_TCP,
	PROBE_FILE_UDP,
	PROBE_FILE_UNIX,
	PROBE_FILE_SOCKET, /* of any other kind */
	PROBE_FILE_EPOLL,
	PROBE_FILE_IO_URING,
	PROBE_FILE_EVENT,
	PROBE_FILE_TIMER,
	PROBE_FILE_PROCESS,
	PROBE_FILE_OTHER,
};

enum probe_file_flag {
	PROBE_FILE_LISTENS = 1 << 0,
	PROBE_FILE_NAMED = 1 << 1, /* a Unix socket with an address of its own */
	PROBE_FILE_HUNG_UP = 1 << 2,
	PROBE_FILE_HAS_ROOM = 1 << 3, /* a write would not block */
	PROBE_FILE_WRITES = 1 << 4, /* open for writing */
	PROBE_FILE_POLLED = 1 << 5, /* an epoll instance that somebody waits on */
	PROBE_FILE_WATCHED = 1 << 6, /* the loop in question waits for `events` of it */
	PROBE_FILE_IPV6 = 1 << 7,
	PROBE_FILE_PAIRED = 1 << 8, /* a Unix socket with no address at either end */
};

struct probe_file {
	__u64 file;
	__u64 inode;
	__u64 progress; /* changes when the file is read, written or accepted from */
	__u64 data; /* of its epoll registration */
	__u32 events;
	__u32 pending; /* not 0 if input waits; for a listener, the number of connections */
	__u32 pid;
	__s32 fd;
	__u16 type;
	__u16 flags;
	__u16 port;
	__u16 peer_port;
	__u8 address[16]; /* the peer's, or without one its own */
};
_Static_assert(sizeof(struct probe_file) == 72, "shared layout");

struct probe_snapshot {
	struct probe_peer self;
	__u64 switches; /* changes whenever the thread has run */
	__u64 mm; /* its address space */
	__u64 args[6];
	__u64 fault_address; /* of the page fault that it sleeps in, or 0 */
	__u8 state; /* PROBE_RUNNING, PROBE_RUNQUEUE, PROBE_BLOCKED or PROBE_STOPPED */
	__u8 loop_closed;
	__u8 events_wait; /* `file` is an epoll instance with events for the taking */
	__u8 unused;
	__u16 kernel_depth;
	__u16 many_files; /* listing its descriptors would take milliseconds */
	struct probe_wait wait; /* that it is in, if any */
	struct probe_peer hog; /* on the CPU that it waits for */
	struct probe_file file; /* the one asked for, or else the system call's first argument */
	char unix_path[PROBE_UNIX_PATH_BYTES];
	struct probe_regs regs;
	__u64 kernel[PROBE_KERNEL_DEPTH];
};
_Static_assert(sizeof(struct probe_snapshot) == 1040, "shared layout");

/* The state of an address space's mmap_lock. */
enum probe_lock {
	PROBE_LOCK_FREE,
	PROBE_LOCK_BUSY, /* a writer has it and is at work */
	PROBE_LOCK_STUCK, /* a writer has it and sleeps, or waits for readers that may */
};

enum probe_query_type {
	/* Of threads. */
	PROBE_QUERY_CALIBRATE, /* learn the caller's namespaces */
	PROBE_QUERY_SNAPSHOT,
	PROBE_QUERY_READY, /* the files on the ready list of the epoll instance `fd` */
	PROBE_QUERY_ADOPT, /* take up threads that already sleep in a wait */
	PROBE_QUERY_PRESUME, /* take a thread as stalled since `value` on the epoll instance `fd` */
	/* Of descriptors. */
	PROBE_QUERY_FILES, /* all, with their registrations in the epoll instance `value` */
	PROBE_QUERY_INSTANCES, /* the epoll instances of watched processes */
	PROBE_QUERY_PIPE, /* the ends of the pipe with inode `value` */
};

struct probe_query {
	__u32 type;
	__u32 pid; /* 0 for any */
	__u32 tid; /* 0 for any */
	__s32 fd;
	__u64 value;
};
