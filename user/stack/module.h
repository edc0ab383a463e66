/*
 * One ELF file, shared by all the processes that map it. It is read in stages, each by a job and
 * each only when it is needed: its outline, its tables, its debug file's tables, and its DWARF.
 */
#pragma once

#include "stack/maps.h"
#include "stack/outline.h"
#include "stack/source_reader.h"
#include "stack/tables.h"

struct module {
	struct file_id id;
	char *path; /* from frame_string() */
	unsigned int users;
	int64_t idle_since_us;

	/* NULL while there are no users, so that the file's mount can go. */
	struct place *place;
	struct source_reader *reader;

	struct job *outline;
	struct job *tables;
	struct job *debug_tables;

	GHashTable *sites; /* by address */
	unsigned int sites_stage; /* how far reading had come when those were made */
	struct site *overdue; /* its lines did not come in time */
};

/* What is known of one address. Counted by reference. */
struct site {
	struct cfi_row *row; /* or NULL */
	struct frame symbol; /* `own` says whether it could be the application's */
	bool pending; /* the tables are still being read: nothing is known, not even whose it is */
	struct job *lines;
	struct stack *frames; /* with inlined functions, files and lines; or NULL */
};

struct module *module_new(const struct region *region);
void module_free(struct module *module);
/* Gives the module its first user's file, or takes it away after the last one. */
void module_open(struct module *module, const struct region *region, char *const *debug_dirs);
void module_close(struct module *module);

/* These wait as job_wait() does, and return NULL for what is not there, or not yet. */
const struct outline *module_outline(struct module *module);
const struct tables *module_tables(struct module *module);
const struct tables *module_debug_tables(struct module *module);

/* Returns -ENOENT, or -EAGAIN if the tables that would say are still being read. */
int module_find(struct module *module, const char *name, bool exported_only, struct symbol *found);

/* Addresses are the file's own. */
struct site *module_site(struct module *module, uint64_t address);
void site_unref(struct site *site);
/* Whether `frame` is in the function at which the kernel starts the file: _start. */
bool module_is_entry_point(const struct module *module, const struct frame *frame);

/* In two steps, so that the modules of a stack are read side by side. The second sets `frames`. */
void module_ask_lines(struct module *module, struct site *site);
void module_await_lines(struct module *module, struct site *site);
