#include "stack/module.h"

#include <errno.h>

#include "stack/demangle.h"
#include "stack/ranges.h"

#define MAX_SITES 4096

enum stage {
	STAGE_PENDING,
	STAGE_UNREADABLE,
	STAGE_TABLES,
	STAGE_EXTRA_TABLES
};

static const struct tables no_tables;

struct module *module_new(const struct region *region)
{
	struct module *module = g_new0(struct module, 1);

	module->id = region->id;
	module->path = frame_string(region->path);
	module->sites = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)site_unref);
	return module;
}

void module_open(struct module *module, const struct region *region, char *const *debug_dirs)
{
	module->place = place_new(region->handle, region->path, debug_dirs);
	module->reader = source_reader_new(module->place);
	if (!module->outline)
		module->outline = job_start(&outline_reading, place_ref(module->place));
}

void module_close(struct module *module)
{
	g_clear_pointer(&module->reader, source_reader_free);
	g_clear_pointer(&module->place, place_unref);
}

void module_free(struct module *module)
{
	module_close(module);
	g_clear_pointer(&module->overdue, site_unref);
	g_hash_table_unref(module->sites);
	job_free(module->outline);
	job_free(module->tables);
	job_free(module->debug_tables);
	frame_string_release(module->path);
	g_free(module);
}

const struct outline *module_outline(struct module *module)
{
	return job_wait(module->outline) ? job_result(module->outline) : NULL;
}

static const struct tables *load(struct module *module, struct job **job,
				 const struct job_kind *kind)
{
	if (!*job) {
		if (!module_outline(module))
			return NULL;
		*job = job_start(kind, place_ref(module->place));
	}
	return job_wait(*job) ? job_result(*job) : NULL;
}

const struct tables *module_tables(struct module *module)
{
	return load(module, &module->tables, &tables_reading);
}

const struct tables *module_debug_tables(struct module *module)
{
	return load(module, &module->debug_tables, &debug_tables_reading);
}

/* Empty, unless the module's own tables are there and leave something to be desired. */
static const struct tables *extra_tables(struct module *module, const struct tables *own)
{
	if (own == &no_tables || (own->all && own->cfi))
		return &no_tables;
	return module_debug_tables(module) ?: &no_tables;
}

/* Why a job had no result a moment ago. */
static int absence(struct job *job)
{
	return job_wait(job) && !job_result(job) ? -ENOENT : -EAGAIN;
}

int module_find(struct module *module, const char *name, bool exported_only, struct symbol *found)
{
	const struct outline *outline = module_outline(module);
	const struct tables *tables;

	if (!outline)
		return absence(module->outline);
	if (exported_only && !outline_may_export(outline, name))
		return -ENOENT;
	tables = module_tables(module);
	if (!tables)
		return absence(module->tables);
	if (symtab_find(tables->exported, name, found) || symtab_find(tables->all, name, found) ||
	    symtab_find(extra_tables(module, tables)->all, name, found))
		return 0;
	return -ENOENT;
}

static void site_clear(void *data)
{
	struct site *site = data;

	g_free(site->row);
	frame_clear(&site->symbol);
	job_free(site->lines);
}

void site_unref(struct site *site)
{
	g_rc_box_release_full(site, site_clear);
}

static bool find_function(const struct tables *own, const struct tables *extra, uint64_t address,
			  struct symbol *found)
{
	return symtab_at(own->exported, address, found) || symtab_at(own->all, address, found) ||
	       symtab_at(extra->all, address, found);
}

/* PLT stubs have one entry in the unwind tables between them, or with some linkers none. */
static bool is_stub(const struct module *module, const struct frame *frame)
{
	const struct tables *tables = job_result(module->tables);
	const struct range *stubs = tables ? ranges_find(tables->stubs, frame->offset) : NULL;

	return stubs && !frame->function && (!frame->entry || frame->entry == stubs->start);
}

bool module_is_entry_point(const struct module *module, const struct frame *frame)
{
	const struct outline *outline = job_result(module->outline);

	return outline && frame->entry && frame->entry == outline->entry;
}

static bool could_be_own(const struct module *module, const struct frame *frame)
{
	const struct tables *tables = job_result(module->debug_tables);

	if (!tables || !tables->all)
		tables = job_result(module->tables) ?: &no_tables;
	return !is_stub(module, frame) && !module_is_entry_point(module, frame) &&
	       own_function(frame, &tables->linked);
}

static struct site *site_new(struct module *module, const struct tables *own,
			     const struct tables *extra, uint64_t address)
{
	const struct outline *outline = job_result(module->outline);
	struct site *site = g_rc_box_new0(struct site);
	struct frame *frame = &site->symbol;
	struct symbol symbol;

	site->row = cfi_row(own->cfi, address) ?: cfi_row(extra->cfi, address);
	frame->module = frame_string(module->path);
	frame->build_id = frame_string(outline ? outline->build_id : NULL);
	frame->offset = address;
	frame->entry = cfi_function_start(own->cfi, address);

	/* Assembly may give a symbol no size. A signal handler returns to a function's start. */
	if (find_function(own, extra, address + (site->row && site->row->signal), &symbol) ||
	    (frame->entry && find_function(own, extra, frame->entry, &symbol) && !symbol.size)) {
		frame->function = demangle(symbol.name);
		frame->entry = symbol.address;
	}
	if (!site->row && is_stub(module, frame))
		site->row = cfi_frameless_row();
	site->pending = module->sites_stage == STAGE_PENDING;
	frame->own = !site->pending && could_be_own(module, frame);
	return site;
}

static enum stage stage_of(struct module *module, const struct tables *own,
			   const struct tables *extra)
{
	if (own != &no_tables)
		return extra != &no_tables ? STAGE_EXTRA_TABLES : STAGE_TABLES;
	return absence(module->tables ?: module->outline) == -EAGAIN ? STAGE_PENDING :
								       STAGE_UNREADABLE;
}

struct site *module_site(struct module *module, uint64_t address)
{
	const struct tables *own = module_tables(module) ?: &no_tables;
	const struct tables *extra = extra_tables(module, own);
	enum stage stage = stage_of(module, own, extra);
	struct site *site;

	if (stage != module->sites_stage || g_hash_table_size(module->sites) > MAX_SITES)
		g_hash_table_remove_all(module->sites);
	module->sites_stage = stage;

	site = g_hash_table_lookup(module->sites, (void *)address);
	if (!site) {
		site = site_new(module, own, extra, address);
		g_hash_table_insert(module->sites, (void *)address, site);
	}
	return g_rc_box_acquire(site);
}

/* Questions are answered in order, so behind one that is overdue there is no point in asking. */
void module_ask_lines(struct module *module, struct site *site)
{
	if (site->lines || module->sites_stage < STAGE_TABLES)
		return;
	if (module->overdue && !job_wait(module->overdue->lines))
		return;
	g_clear_pointer(&module->overdue, site_unref);
	site->lines = source_reader_ask(module->reader, &site->symbol);
}

/* The application's code can be inlined into a library's function, and the reverse. */
static void mark_own(struct module *module, struct site *site)
{
	for (unsigned int i = 0; site->frames && i < site->frames->depth; i++)
		site->frames->frames[i].own = could_be_own(module, &site->frames->frames[i]);
}

void module_await_lines(struct module *module, struct site *site)
{
	if (!site->lines || site->frames)
		return;
	if (job_wait(site->lines)) {
		site->frames = job_result(site->lines);
		mark_own(module, site);
	} else if (!module->overdue) {
		module->overdue = g_rc_box_acquire(site);
	}
}
