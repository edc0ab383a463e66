#include "output/top/source.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/printable.h"
#include "base/procfs.h"
#include "base/thread.h"

#define MAX_FILE_BYTES (8 << 20)
#define MAX_LINE_BYTES 500
#define PATIENCE_US G_USEC_PER_SEC

/* A file system can hang, so the reading is left to a thread that need never come back. */
struct request {
	pid_t pid;
	char *path;
	GAsyncQueue *answer;
};

static void request_free(struct request *request)
{
	g_async_queue_unref(request->answer);
	g_free(request->path);
	g_free(request);
}

/* O_PATH, because merely opening a device or a FIFO has effects. */
static int locate(pid_t pid, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int root_fd = procfs_open(pid, "root");
	int fd;

	if (root_fd < 0)
		return open(path, O_PATH | O_CLOEXEC);
	fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	close(root_fd);
	return fd >= 0 || g_path_is_absolute(path) ? fd : open(path, O_PATH | O_CLOEXEC);
}

static void *read_file(void *arg)
{
	struct request *request = arg;
	int fd = locate(request->pid, request->path);
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
	char *text = NULL;
	struct stat info;

	/* The kernel's own files, which can be endless, have no size. */
	if (fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_size > 0 &&
	    info.st_size <= MAX_FILE_BYTES)
		g_file_get_contents(link, &text, NULL, NULL);
	g_async_queue_push(request->answer, text ?: g_strdup(""));
	if (fd >= 0)
		close(fd);
	request_free(request);
	return NULL;
}

static char *read_in_time(pid_t pid, const char *path)
{
	g_autoptr(GAsyncQueue) answer = g_async_queue_new_full(g_free);
	struct request *request = g_new(struct request, 1);
	pthread_t thread;

	*request = (struct request){ pid, g_strdup(path), g_async_queue_ref(answer) };
	if (thread_start(&thread, "source", read_file, request)) {
		request_free(request);
		return NULL;
	}
	pthread_detach(thread);
	return g_async_queue_timeout_pop(answer, PATIENCE_US);
}

static char *tidy(const char *line, size_t length)
{
	g_autoptr(GString) text = g_string_new_len(line, MIN(length, MAX_LINE_BYTES));

	g_string_replace(text, "\t", "    ", 0);
	return printable(g_strchomp(text->str));
}

char **source_lines(pid_t pid, const char *path, unsigned int first, unsigned int count)
{
	g_autofree char *text = read_in_time(pid, path);
	g_autoptr(GStrvBuilder) lines = NULL;
	const char *line = text;

	if (!text || !*text)
		return NULL;
	lines = g_strv_builder_new();
	for (uint64_t number = 1; *line && number < (uint64_t)first + count; number++) {
		const char *end = strchrnul(line, '\n');
		g_autofree char *tidied = number >= first ? tidy(line, end - line) : NULL;

		if (tidied)
			g_strv_builder_add(lines, tidied);
		line = *end ? end + 1 : end;
	}
	return g_strv_builder_end(lines);
}
