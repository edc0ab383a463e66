/* Runs every reader of ELF files over one file, on the calling thread. */
#pragma once

#include "stack/demangle.h"
#include "stack/outline.h"
#include "stack/source.h"
#include "stack/tables.h"

/* How many of the addresses had each. */
struct findings {
	unsigned int rows;
	unsigned int names;
	unsigned int lines;
};

static inline void *read_with(const struct job_kind *kind, struct place *place, struct job **job)
{
	*job = job_new(kind, place_ref(place));
	job_run(*job);
	return job_result(*job);
}

static inline void look_up(const struct tables *tables, struct source *source, uint64_t address,
			   struct findings *findings)
{
	g_autofree struct cfi_row *row = cfi_row(tables->cfi, address);
	struct frame frame = { .offset = address };
	struct stack *frames;
	struct symbol symbol;

	if (symtab_at(tables->all, address, &symbol))
		frame.function = demangle(symbol.name);
	frames = source ? source_frames(source, &frame) : NULL;
	findings->rows += row && cfi_function_start(tables->cfi, address);
	findings->names += frame.function != NULL;
	findings->lines += frames && frames->frames[0].line;
	stack_unref(frames);
	frame_clear(&frame);
}

/* Looks up every `stride`th address below `end`. */
static inline struct findings read_everything(int fd, uint64_t end, uint64_t stride)
{
	struct place *place = place_new(fd, "/nonexistent/module", NULL);
	struct source *source = source_open(place);
	struct findings findings = { 0 };
	const struct tables *tables;
	struct job *jobs[3];

	read_with(&outline_reading, place, &jobs[0]);
	read_with(&debug_tables_reading, place, &jobs[1]);
	tables = read_with(&tables_reading, place, &jobs[2]);
	for (uint64_t address = 0; tables && address < end; address += stride)
		look_up(tables, source, address, &findings);

	for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++)
		job_free(jobs[i]);
	source_close(source);
	place_unref(place);
	return findings;
}
