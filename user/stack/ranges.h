/* Arrays of address ranges that do not overlap, searched by address. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct range {
	uint64_t start;
	uint64_t end;
	uint64_t value;
};

GArray *ranges_new(void);
/* Leaves out a range that is empty or starts at 0, as those of code that the linker dropped do. */
void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint64_t value);

/* These two take an array of any struct that begins as struct range does, with start and end. */
void ranges_sort(GArray *ranges);
void *ranges_find(GArray *ranges, uint64_t address);
