#include "output/recording/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "output/recording/lines.h"

#define STAMP_FORMAT ".%Y%m%dT%H%M%S.%fZ"
#define STAMP_PATTERN "^\\.\\d{8}T\\d{6}\\.\\d{6}Z$"

/* A crash may have cut even the first line short. */
static bool begins_with_a_start(int fd)
{
	static const char start[] = "{\"type\":\"start\",";
	struct lines *lines = lines_new(fd, -1);
	struct line first;
	int result = lines_next(lines, &first);
	bool found = result > 0 && first.length >= strlen(start) &&
		     !memcmp(first.text, start, strlen(start));

	lines_free(lines);
	return found || result == -ENODATA;
}

/* Pieces are removed in time, so no other file may become one, not even another zstd file. */
static bool is_recording(const char *path, const struct stat *status)
{
	uint32_t magic = 0;
	ssize_t length;
	bool ours;
	int fd;

	if (!S_ISREG(status->st_mode))
		return false;
	fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return false;
	length = pread(fd, &magic, sizeof(magic), 0);
	ours = !length || (GUINT32_FROM_LE(magic) == ZSTD_MAGICNUMBER && begins_with_a_start(fd));
	close(fd);
	return ours;
}

static int newest_first(const void *a, const void *b)
{
	return strcmp(*(char *const *)b, *(char *const *)a);
}

static GPtrArray *list_pieces(const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *base = g_path_get_basename(path);
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
	GPtrArray *pieces = g_ptr_array_new_with_free_func(g_free);
	const char *name;

	while (dir && (name = g_dir_read_name(dir)))
		if (g_str_has_prefix(name, base) &&
		    g_regex_match_simple(STAMP_PATTERN, name + strlen(base), G_REGEX_RAW, 0))
			g_ptr_array_add(pieces, g_build_filename(folder, name, NULL));
	g_ptr_array_sort(pieces, newest_first);
	return pieces;
}

static void prune(const char *path, uint64_t budget_bytes)
{
	g_autoptr(GPtrArray) pieces = list_pieces(path);
	uint64_t total_bytes = 0;
	struct stat status;

	for (unsigned int i = 0; i < pieces->len; i++) {
		if (lstat(pieces->pdata[i], &status) || !S_ISREG(status.st_mode))
			continue;
		total_bytes += status.st_size;
		if (total_bytes > budget_bytes)
			unlink(pieces->pdata[i]);
	}
}

int archive_add(const char *path, uint64_t budget_bytes)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_utc();
	g_autofree char *stamp = g_date_time_format(now, STAMP_FORMAT);
	g_autofree char *piece = g_strconcat(path, stamp, NULL);
	struct stat status;

	if (!lstat(path, &status)) {
		if (!is_recording(path, &status))
			return -EEXIST;
		if (status.st_size ? rename(path, piece) : unlink(path))
			return -errno;
	}
	prune(path, budget_bytes);
	return 0;
}
