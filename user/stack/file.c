#include "stack/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define MAX_COPY_BYTES (256 << 20)

static int or_errno(long result)
{
	return result < 0 ? -errno : (int)result;
}

int file_proc_handle(pid_t pid, const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return or_errno(open(path, O_PATH | O_CLOEXEC));
}

static int resolve(int root, const char *path, uint64_t flags)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = flags | (root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT),
	};

	return or_errno(syscall(SYS_openat2, root, path, &how, sizeof(how)));
}

int file_cached_handle(int root, const char *path)
{
	return resolve(root, path, RESOLVE_CACHED);
}

static uint64_t timestamp_ns(struct statx_timestamp time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

int file_identify(int handle, struct file_id *id)
{
	const unsigned int wanted = STATX_TYPE | STATX_INO | STATX_SIZE | STATX_BTIME | STATX_MTIME;
	struct statx status;

	if (statx(handle, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, wanted, &status))
		return -errno;
	*id = (struct file_id){
		.device = (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor,
		.inode = status.stx_ino,
		.size = status.stx_size,
		.born_ns = timestamp_ns(status.stx_btime),
		.modified_ns = timestamp_ns(status.stx_mtime),
	};
	return S_ISREG(status.stx_mode) ? 0 : -EINVAL;
}

/* O_NONBLOCK: a file that somebody has leased is given up, not waited for. */
static int reopen(int handle)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", handle);
	return or_errno(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

static int copy_to_memory(int fd, uint64_t size)
{
	int copy = size <= MAX_COPY_BYTES ? memfd_create("loopwatch-copy", 0) : -1;

	while (copy >= 0 && size > 0) {
		ssize_t copied = sendfile(copy, fd, NULL, size);

		if (copied <= 0)
			return -EIO;
		size -= copied;
	}
	return copy;
}

/* For the child, whose exit closes what this leaves open. */
static int open_or_copy(int at, const char *path)
{
	int handle = path ? resolve(at, path, 0) : at;
	struct statfs system;
	struct file_id id = { 0 };
	int fd;

	if (file_identify(handle, &id) || fstatfs(handle, &system))
		return -EINVAL;
	/* Reading the kernel's own files can have effects. Most of them claim to be empty. */
	if (id.size == 0 || system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC)
		return -ENODATA;
	fd = reopen(handle);
	return fd >= 0 && system.f_type == FUSE_SUPER_MAGIC ? copy_to_memory(fd, id.size) : fd;
}

/* A message of one byte and one descriptor. */
struct parcel {
	struct msghdr message;
	struct iovec payload;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *parcel_init(struct parcel *parcel)
{
	*parcel = (struct parcel){
		.message = { .msg_iov = &parcel->payload,
			     .msg_iovlen = 1,
			     .msg_control = parcel->control,
			     .msg_controllen = sizeof(parcel->control) },
		.payload = { .iov_base = &parcel->byte, .iov_len = 1 },
	};
	return CMSG_FIRSTHDR(&parcel->message);
}

static void send_descriptor(int channel, int fd)
{
	struct parcel parcel;
	struct cmsghdr *header = parcel_init(&parcel);

	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	header->cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	sendmsg(channel, &parcel.message, MSG_NOSIGNAL);
}

static int receive_descriptor(int channel)
{
	struct parcel parcel;
	struct cmsghdr *header = parcel_init(&parcel);
	int fd = -ENOENT;

	if (recvmsg(channel, &parcel.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) > 0 &&
	    header->cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	return fd;
}

/* A child that is stuck must hold neither our probes nor our standard output. */
static void close_all_but(int a, int b)
{
	int low = a < b ? a : b, high = a < b ? b : a;

	if (low > 0)
		close_range(0, low - 1, 0);
	if (high > 0)
		close_range(low < 0 ? 0 : low + 1, high - 1, 0);
	close_range(high + 1, ~0U, 0);
}

/*
 * A bare clone takes none of libc's locks, and with no exit signal the child stays out of the
 * sight of every other wait() in this process.
 */
static int open_in_child(int at, const char *path)
{
	int channel[2], fd;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, channel))
		return -errno;
	child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
	if (child == 0) {
		close_all_but(at, channel[1]);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		fd = open_or_copy(at, path);
		if (fd >= 0)
			send_descriptor(channel[1], fd);
		syscall(SYS_exit_group, 0);
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, __WCLONE));
	fd = receive_descriptor(channel[0]);
	close(channel[0]);
	close(channel[1]);
	return fd;
}

int file_open_handle(int handle)
{
	struct file_id id = { 0 };
	int err = file_identify(handle, &id);

	if (err)
		return err;
	/* Major 0 is any file system without a disk. Asking which one it is could already hang. */
	return id.device >> 32 ? reopen(handle) : open_in_child(handle, NULL);
}

int file_open(int root, const char *path)
{
	int handle = file_cached_handle(root, path);
	int fd;

	if (handle < 0)
		return handle == -EAGAIN ? open_in_child(root, path) : handle;
	fd = file_open_handle(handle);
	close(handle);
	return fd;
}
