/*
 * The names of call sites that have just been read. Most frames of a sample were in the one before,
 * and reading one takes a dozen system calls.
 */
#pragma once

#include "stall/frame.h"

/* Everything in a frame that its names depend on. */
struct v8_site {
	uint64_t pc, shared;
	uint64_t bytecode, bytecode_offset; /* 0 in machine code */
};

struct v8_sites;

struct v8_sites *v8_sites_new(void);
void v8_sites_free(struct v8_sites *sites);
/* Call it before each sample. */
void v8_sites_expire(struct v8_sites *sites, int64_t now_us);

/* Remembers the frames of `stack` from `first` on. */
void v8_sites_add(struct v8_sites *sites, const struct v8_site *site, const struct stack *stack,
		  unsigned int first);
/* Adds the site's frames to `stack`, if it is known. */
bool v8_sites_push(const struct v8_sites *sites, const struct v8_site *site, struct stack *stack);
