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

/* What was added to the file's addresses, given that its code at `offset` is mapped at `start`. */
uint64_t outline_bias(const struct outline *outline, uint64_t start, uint64_t offset);
bool outline_covers(const struct outline *outline, uint64_t address);
bool outline_may_export(const struct outline *outline, const char *name);
