/*
 * Cgroup paths, in versions 1 and 2. A `membership` is the text of /proc/PID/cgroup, and a
 * hierarchy goes by one of its controllers, such as "cpu" or "name=systemd".
 */
#pragma once

#include <stdbool.h>

#define CGROUP_UNIFIED ""

/* The path in one hierarchy, or NULL. Strings returned here are freed with g_free(). */
char *cgroup_path(const char *membership, const char *hierarchy);
/* Whether `test` holds for the path in any hierarchy. */
bool cgroup_any_path(const char *membership, bool (*test)(const char *path, const void *arg),
		     const void *arg);
/* Whether `path` is `ancestor` or lies below it. */
bool cgroup_within(const char *path, const char *ancestor);

/* The id of the innermost container that the paths name, or NULL. */
char *cgroup_container(const char *membership);

/* Where a cgroup is in the file system, or NULL if its hierarchy is not mounted. */
char *cgroup_directory(const char *hierarchy, const char *path);
/* The reverse, for a directory that need not exist: its path, or NULL outside any hierarchy. */
char *cgroup_of_directory(const char *directory, char **hierarchy);

/* The text of one of a cgroup's files, or NULL. */
char *cgroup_read(const char *hierarchy, const char *path, const char *file);
