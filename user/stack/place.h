/* Where a module and its debug files are to be found. Shared with jobs, by counted reference. */
#pragma once

#include "stack/elf_file.h"

struct place {
	int handle; /* on the file itself; see file.h */
	char *path; /* as the target sees it */
	char **debug_dirs;
	_Atomic pid_t pid; /* a process that maps the file, whose root may hold debug files */
};

/* Copies what it is given. "[vdso]" needs no handle. */
struct place *place_new(int handle, const char *path, char *const *debug_dirs);
struct place *place_ref(struct place *place);
void place_unref(void *place);

/* These can take any time, and return NULL for a file that is missing or does not match. */
struct elf_file *place_open(const struct place *place);
/* The separate debug file of `file`, by build ID or debug link. */
struct elf_file *place_open_debug(const struct place *place, const struct elf_file *file);
/* The file in which dwz keeps what `debug` has in common with others. */
struct elf_file *place_open_supplement(const struct place *place, const struct elf_file *debug);
