/* Lines of a source file that a target has named. */
#pragma once

#include <sys/types.h>

/*
 * Up to `count` printable lines from number `first`, as the file is now: in the root directory of
 * `pid` if that is not 0 and is still there, and otherwise in ours. NULL if it is no regular file,
 * or is slow to read. Free them with g_strfreev().
 */
char **source_lines(pid_t pid, const char *path, unsigned int first, unsigned int count);
