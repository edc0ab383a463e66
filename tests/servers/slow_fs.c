/*
 * Shows the files of a directory through FUSE, slowly. Usage: slow_fs DIR MOUNT OPEN_MS READ_MS
 *
 * Prints "mounted", and then "START_NS END_NS" for each delay.
 *
 * Build with: -lfuse3
 */
#define FUSE_USE_VERSION 31
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/server.h"

static int directory;
static long open_ms, read_ms;

static void delay(long ms)
{
	uint64_t start_ns = server_now_ns();

	if (!ms)
		return;
	server_sleep_ms(ms);
	printf("%" PRIu64 " %" PRIu64 "\n", start_ns, server_now_ns());
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	puts("mounted");
	return NULL;
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
	return fstatat(directory, path + 1, status, AT_EMPTY_PATH) < 0 ? -errno : 0;
}

static int on_open(const char *path, struct fuse_file_info *file)
{
	delay(open_ms);
	return 0;
}

static int on_read(const char *path, char *bytes, size_t size, off_t offset,
		   struct fuse_file_info *file)
{
	int fd = CHECK(openat(directory, path + 1, O_RDONLY));
	int count = CHECK(pread(fd, bytes, size, offset));

	close(fd);
	delay(read_ms);
	return count;
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
	return close(CHECK(openat(directory, path + 1, O_WRONLY | O_CREAT, mode)));
}

static int on_write(const char *path, const char *bytes, size_t size, off_t offset,
		    struct fuse_file_info *file)
{
	int fd = CHECK(openat(directory, path + 1, O_WRONLY));
	int count = CHECK(pwrite(fd, bytes, size, offset));

	close(fd);
	return count;
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.init = on_init,
		.getattr = on_getattr,
		.open = on_open,
		.read = on_read,
		.create = on_create,
		.write = on_write,
	};

	if (argc != 5)
		errx(2, "usage: slow_fs DIR MOUNT OPEN_MS READ_MS");
	setlinebuf(stdout);
	directory = CHECK(open(argv[1], O_PATH));
	open_ms = server_number(argv[3]);
	read_ms = server_number(argv[4]);

	char *options[] = { argv[0], "-f", "-s", "-o", "allow_other", argv[2] };

	return fuse_main(sizeof(options) / sizeof(options[0]), options, &operations, NULL);
}
