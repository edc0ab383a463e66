#include "base/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"

#define PF_KTHREAD 0x00200000

/* Fields of /proc/PID/stat, counted from the one after the name. */
enum {
	STAT_STATE = 0,
	STAT_PARENT = 1,
	STAT_FLAGS = 6,
	STAT_THREADS = 17,
	STAT_START = 19,
	STAT_COUNT
};

static char *path_of(pid_t pid, const char *name)
{
	return g_strdup_printf("/proc/%d/%s", pid, name);
}

int procfs_check(void)
{
	g_autofree char *own = g_strdup_printf("\nNSpid:\t%d\n", getpid());
	g_autofree char *status = NULL;

	/* NSpid lists our PID in the namespace of /proc, and then in each one below that. */
	if (g_file_get_contents("/proc/self/status", &status, NULL, NULL) &&
	    (strstr(status, own) || !strstr(status, "\nNSpid:")))
		return 0;
	return diag_error(-EXDEV, "/proc is missing or belongs to another PID namespace. "
				  "Use nsenter with both --pid and --mount, or unshare with "
				  "--mount-proc.");
}

int procfs_open(pid_t pid, const char *name)
{
	g_autofree char *path = path_of(pid, name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

char *procfs_read(pid_t pid, const char *name, size_t *size)
{
	int fd = procfs_open(pid, name);
	char chunk[4096];
	GString *text;
	ssize_t got;

	if (fd < 0)
		return NULL;
	text = g_string_new(NULL);
	while ((got = read(fd, chunk, sizeof(chunk))) > 0)
		g_string_append_len(text, chunk, got);
	close(fd);
	if (size)
		*size = text->len;
	return g_string_free(text, got < 0);
}

int procfs_read_stat(pid_t pid, struct procfs_stat *stat)
{
	g_autofree char *text = procfs_read(pid, "stat", NULL);
	char *comm = text ? strchr(text, '(') : NULL;
	/* The name may itself hold parentheses. */
	char *rest = comm ? strrchr(comm, ')') : NULL;
	char *fields[STAT_COUNT];

	if (!rest)
		return -ESRCH;
	*rest++ = '\0';
	for (unsigned int i = 0; i < STAT_COUNT; i++) {
		fields[i] = strtok_r(NULL, " ", &rest);
		if (!fields[i])
			return -ESRCH;
	}
	g_strlcpy(stat->comm, comm + 1, sizeof(stat->comm));
	stat->state = *fields[STAT_STATE];
	stat->kernel_thread = strtoul(fields[STAT_FLAGS], NULL, 10) & PF_KTHREAD;
	stat->exited = strchr("ZX", stat->state) && strtol(fields[STAT_THREADS], NULL, 10) <= 1;
	stat->parent = strtol(fields[STAT_PARENT], NULL, 10);
	stat->start_ticks = strtoull(fields[STAT_START], NULL, 10);
	return 0;
}

/* The number in a link that reads PREFIX:[NUMBER], where `kind` is NULL or that prefix. */
static uint64_t linked_inode(const char *path, const char *kind)
{
	char link[64] = "";
	char *number;

	if (readlink(path, link, sizeof(link) - 1) < 0 || !(number = strstr(link, ":[")))
		return 0;
	*number = '\0';
	return !kind || g_str_equal(link, kind) ? strtoull(number + 2, NULL, 10) : 0;
}

uint64_t procfs_inode(pid_t pid, const char *name)
{
	g_autofree char *path = path_of(pid, name);

	return linked_inode(path, NULL);
}

/* A line reads "start-end rwxp offset major:minor inode   name". */
bool procfs_next_mapping(char **maps, struct procfs_mapping *mapping)
{
	char *line = strsep(maps, "\n"), *fields[6];

	for (unsigned int i = 0; i < G_N_ELEMENTS(fields); i++)
		fields[i] = strsep(&line, i ? " " : "-");
	if (!line)
		return false;
	mapping->start = strtoull(fields[0], NULL, 16);
	mapping->end = strtoull(fields[1], NULL, 16);
	mapping->executable = strchr(fields[2], 'x');
	mapping->offset = strtoull(fields[3], NULL, 16);
	mapping->inode = strtoull(fields[5], NULL, 10);
	mapping->name = line + strspn(line, " ");
	return true;
}

static int64_t last_number(const char *line, const char *end)
{
	const char *digits = end;

	while (digits > line && g_ascii_isdigit(digits[-1]))
		digits--;
	return digits < end ? strtoll(digits, NULL, 10) : -1;
}

int64_t procfs_field(const char *text, const char *key)
{
	size_t length = strlen(key);

	while (text && *text) {
		const char *end = strchrnul(text, '\n');

		if (!strncmp(text, key, length) && (text[length] == ':' || text[length] == ' '))
			return last_number(text, end);
		text = *end ? end + 1 : end;
	}
	return -1;
}

/* Calls `visit` for each entry of a directory that is named by a number. */
static void each_number(const char *path, void (*visit)(int number, void *arg), void *arg)
{
	DIR *dir = opendir(path);
	const struct dirent *entry;

	if (!dir)
		return;
	while ((entry = readdir(dir))) {
		if (g_ascii_isdigit(*entry->d_name))
			visit(strtol(entry->d_name, NULL, 10), arg);
	}
	closedir(dir);
}

void procfs_each_process(void (*visit)(pid_t pid, void *arg), void *arg)
{
	each_number("/proc", visit, arg);
}

void procfs_each_thread(pid_t pid, void (*visit)(pid_t tid, void *arg), void *arg)
{
	g_autofree char *path = path_of(pid, "task");

	each_number(path, visit, arg);
}

void procfs_each_descriptor(pid_t pid, void (*visit)(int fd, void *arg), void *arg)
{
	g_autofree char *path = path_of(pid, "fd");

	each_number(path, visit, arg);
}

uint64_t procfs_socket_inode(pid_t pid, int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", pid, fd);

	return linked_inode(path, "socket");
}
