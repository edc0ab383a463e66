/*
 * Code objects, copied while a frame holds them alive. A sample keeps its copies, so it can be
 * named after the code has been freed or the process has gone.
 */
#pragma once

#include "stack/python/object.h"

/* The members of a code object that never change. */
struct python_code_head {
	uint64_t name, file, lines, consts;
	uint64_t bytecode, bytecode_size; /* before 3.11 the size is in another object, and is 0 */
	uint32_t first_line, flags;
	uint64_t body_offset; /* instructions before this one only set the frame up */
};

/* Counted by reference. */
struct python_code {
	uint64_t address;
	struct python_code_head head;
	uint64_t bytecode_size;
	struct python_copy name, file, lines;

	/* The analyst's. Either text may be NULL. */
	bool decoded;
	char *function, *path;
};

/* The sampler's cache of them. */
struct python_codes;

struct python_codes *python_codes_new(const struct python *python);
void python_codes_free(struct python_codes *codes);

/*
 * A new reference to what was last seen at `address`, or NULL if that is no code object. The
 * address may have been reused since, so trust it only after python_codes_confirm().
 */
struct python_code *python_codes_get(struct python_codes *codes, uint64_t address);
/*
 * Whether all that was handed out since the last call still matches the target's memory. Takes
 * one read, and forgets whatever does not match.
 */
bool python_codes_confirm(struct python_codes *codes);

void python_code_unref(struct python_code *code);

/* Fails for anything but a code object that is in use. */
bool python_code_read_head(const struct python *python, uint64_t address,
			   struct python_code_head *head);
