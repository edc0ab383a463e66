/*
 * Opens files that a target controls. Only regular files are opened, and no thread of ours ever
 * waits for a FUSE server, because not even SIGKILL ends such a wait.
 *
 * A handle is an O_PATH descriptor: it keeps a file within reach without opening it.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Equal for two handles only if they have the same contents. Free of padding. */
struct file_id {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t born_ns;
	uint64_t modified_ns;
};

/* Each of these returns a descriptor or -errno, unless it says otherwise. */

/* A handle on /proc/PID/`name`, such as "root". */
int file_proc_handle(pid_t pid, const char *name);
/*
 * A handle on `path`, if the kernel can find it without I/O. Neither the path nor a link in it
 * can leave the directory `root`, unless that is AT_FDCWD.
 */
int file_cached_handle(int root, const char *path);
/* Does no I/O. Returns 0, or -errno for anything but a regular file. */
int file_identify(int handle, struct file_id *id);

/* These two open a file, or a copy of it, for reading. They can take any time: call from a job. */
int file_open(int root, const char *path);
int file_open_handle(int handle);
