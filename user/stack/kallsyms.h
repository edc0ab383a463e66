/* The kernel's function names, kept compressed: a stall needs a few dozen of 100,000. */
#pragma once

#include <stdint.h>

struct kallsyms;

/* Reads a file in the format of /proc/kallsyms. Returns NULL if it cannot be opened. */
struct kallsyms *kallsyms_read(const char *path);
void kallsyms_free(struct kallsyms *kallsyms);

/* The name of the function at `address`, for g_free(), and where it starts. Or NULL. */
char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, uint64_t *start);
