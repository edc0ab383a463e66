/* Which module is where in one process, kept up to date as libraries come and go. */
#pragma once

#include "stack/symbols.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct module *module; /* NULL for anonymous memory */
	bool own; /* the module is part of the application */
	int64_t gone_us; /* when it was found to be unmapped, or 0 */
	bool lasting; /* it will not be unloaded, so nothing else can take its place */
};

struct layout {
	struct symbols *symbols;
	GArray *mappings; /* the executable ones, in order */
	GArray *bounds; /* see struct maps */
	struct module *program; /* the executable, or NULL */
	unsigned int generation; /* goes up when a module arrives */

	GBytes *auxv;
	struct job *reading;
	bool in_vain; /* the last unknown address was debris, and the next will be */
	int64_t read_us; /* 0 before the first time */
};

/* Why the mappings might have to be read again. */
enum layout_doubt {
	LAYOUT_SURE,
	LAYOUT_UNLOADABLE, /* a library was used that could have been replaced with another */
	LAYOUT_UNKNOWN_ADDRESS,
};

void layout_init(struct layout *layout, struct symbols *symbols);
void layout_clear(struct layout *layout);

/*
 * Reads the mappings through the thread `tid`, unless that was done too recently for the doubt.
 * Returns whether it did, and then earlier mappings and their modules must not be used.
 */
bool layout_refresh(struct layout *layout, pid_t tid, enum layout_doubt doubt);

const struct mapping *layout_find(const struct layout *layout, uint64_t address);
/* The target's address less the file's. */
uint64_t mapping_bias(const struct mapping *mapping);
/* Code that was made at run time. Takes NULL, for memory that is not known to be mapped. */
bool mapping_is_generated(const struct mapping *mapping);

/* As space_symbol(), but with -EAGAIN if a file that could hold the symbol is still being read. */
int layout_symbol(const struct layout *layout, uint64_t near, const char *name,
		  struct symbol *found);
