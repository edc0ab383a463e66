/* The symbols and unwind tables of one file, copied out of it. Any of them may be NULL. */
#pragma once

#include "stack/cfi.h"
#include "stack/job.h"
#include "stack/own.h"
#include "stack/symtab.h"

struct tables {
	struct symtab *exported;
	struct symtab *all;
	struct cfi *cfi;
	GArray *stubs; /* struct range: the sections of PLT stubs */
	struct linked linked;
	bool has_lines;
};

/* From a struct place to a struct tables or NULL: the module's own, and its debug file's. */
extern const struct job_kind tables_reading;
extern const struct job_kind debug_tables_reading;
