/* A snapshot of the code that a process has mapped. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "stack/file.h"

struct region {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	char *path; /* a file, "[vdso]", or NULL for anonymous memory */
	int handle; /* on the mapped file, or -errno */
	struct file_id id;
};

struct maps {
	GArray *regions; /* the executable ones, in order */
	GArray *bounds; /* a struct range for every mapping, executable or not */
	GBytes *auxv; /* differs after an exec */
	uint64_t entry; /* an address in the executable */
};

/* Waits for the process's mmap_lock. Returns NULL if the thread has gone or may not be read. */
struct maps *maps_read(pid_t tid);
void maps_free(struct maps *maps);
