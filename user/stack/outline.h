/* The little that is kept of every mapped file, whether or not a stack ever passes through it. */
#pragma once

#include "stack/job.h"
#include "stack/place.h"

struct outline {
	GArray *segments; /* GElf_Phdr, the loaded ones */
	GBytes *gnu_hash; /* the section, or NULL */
	char *build_id; /* from frame_string() */
	uint64_t entry;
};

/* From a struct place to a struct outline, or NULL if it is no ELF file. */
extern const struct job_kind outline_reading;

/* The file's own address for the start of a mapping of its code. */
uint64_t outline_address(const struct outline *outline, uint64_t offset, uint64_t size);
bool outline_covers(const struct outline *outline, uint64_t address);
bool outline_may_export(const struct outline *outline, const char *name);
