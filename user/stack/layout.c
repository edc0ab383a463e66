#include "stack/layout.h"

#include <errno.h>

#include "stack/ranges.h"

/* Reading takes the target's mmap_lock, so the more mappings it has, the rarer that must be. */
#define URGENT_US_PER_MAPPING 10
#define ROUTINE_US_PER_MAPPING 200

#define KEEP_UNLOADED_US (5 * G_TIME_SPAN_SECOND)

void layout_init(struct layout *layout, struct symbols *symbols)
{
	*layout = (struct layout){ .symbols = symbols,
				   .mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping)),
				   .bounds = ranges_new() };
}

static struct mapping *mapping_at(GArray *mappings, unsigned int index)
{
	return &g_array_index(mappings, struct mapping, index);
}

static void free_mappings(struct symbols *symbols, GArray *mappings)
{
	for (unsigned int i = 0; i < mappings->len; i++)
		if (mapping_at(mappings, i)->module)
			symbols_release(symbols, mapping_at(mappings, i)->module);
	g_array_unref(mappings);
}

void layout_clear(struct layout *layout)
{
	job_free(layout->reading);
	free_mappings(layout->symbols, layout->mappings);
	g_array_unref(layout->bounds);
	g_bytes_unref(layout->auxv);
}

const struct mapping *layout_find(const struct layout *layout, uint64_t address)
{
	return ranges_find(layout->mappings, address);
}

static struct mapping map_region(struct layout *layout, const struct region *region,
				 const char *program, pid_t tid)
{
	struct mapping mapping = { region->start, region->end, region->offset, .lasting = true };

	if (!region->path)
		return mapping;
	mapping.module = symbols_acquire(layout->symbols, region);
	mapping.module->place->pid = tid;
	mapping.own = own_module(region->path, program);
	mapping.lasting = g_str_equal(region->path, program) || own_is_foundation(region->path);
	return mapping;
}

static bool is_new(const struct layout *layout, const struct mapping *mapping)
{
	const struct mapping *old = layout_find(layout, mapping->start);

	return !old || old->start != mapping->start || old->end != mapping->end ||
	       old->module != mapping->module;
}

static bool overlaps_any(GArray *mappings, const struct mapping *mapping)
{
	for (unsigned int i = 0; i < mappings->len; i++)
		if (mapping_at(mappings, i)->start < mapping->end &&
		    mapping_at(mappings, i)->end > mapping->start)
			return true;
	return false;
}

/* A capture may be older than the unloading of a library that it passes through. */
static void keep_unloaded(struct layout *layout, GArray *mappings)
{
	for (unsigned int i = 0; i < layout->mappings->len; i++) {
		struct mapping *old = mapping_at(layout->mappings, i);

		if (!old->module || ranges_find(mappings, old->start) ||
		    overlaps_any(mappings, old))
			continue;
		old->gone_us = old->gone_us ?: layout->read_us;
		if (layout->read_us - old->gone_us > KEEP_UNLOADED_US)
			continue;
		g_array_append_val(mappings, *old);
		ranges_sort(mappings);
		old->module = NULL;
	}
}

/* Returns whether anything is new. */
static bool adopt(struct layout *layout, const struct maps *maps, pid_t tid)
{
	const struct region *entry = ranges_find(maps->regions, maps->entry);
	const char *program = entry && entry->path ? entry->path : "";
	GArray *mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
	bool grown = false;

	layout->program = NULL;
	for (unsigned int i = 0; i < maps->regions->len; i++) {
		const struct region *region = &g_array_index(maps->regions, struct region, i);
		struct mapping mapping = map_region(layout, region, program, tid);

		if (region == entry)
			layout->program = mapping.module;
		if (is_new(layout, &mapping)) {
			grown = true;
			layout->generation += mapping.module != NULL;
		}
		g_array_append_val(mappings, mapping);
	}
	keep_unloaded(layout, mappings);
	free_mappings(layout->symbols, layout->mappings);
	layout->mappings = mappings;
	g_array_unref(layout->bounds);
	layout->bounds = g_array_ref(maps->bounds);
	return grown;
}

static bool is_due(const struct layout *layout, enum layout_doubt doubt)
{
	bool urgent = doubt == LAYOUT_UNKNOWN_ADDRESS && !layout->in_vain;
	int64_t interval_us = (urgent ? URGENT_US_PER_MAPPING : ROUTINE_US_PER_MAPPING) *
			      (int64_t)layout->bounds->len;

	return doubt != LAYOUT_SURE && g_get_monotonic_time() - layout->read_us >= interval_us;
}

static void *read_maps(void *tid)
{
	return maps_read(GPOINTER_TO_INT(tid));
}

bool layout_refresh(struct layout *layout, pid_t tid, enum layout_doubt doubt)
{
	static const struct job_kind reading = { read_maps, NULL, (GDestroyNotify)maps_free };
	const struct maps *maps;
	bool grown;

	if (!layout->reading && is_due(layout, doubt))
		layout->reading = job_start(&reading, GINT_TO_POINTER(tid));
	if (!layout->reading || !job_wait(layout->reading))
		return false;

	maps = job_result(layout->reading);
	if (maps && !layout->auxv)
		layout->auxv = g_bytes_ref(maps->auxv);
	layout->read_us = g_get_monotonic_time();
	/* After an exec, or with the PID used again, the mappings are another program's. */
	grown = maps && g_bytes_equal(maps->auxv, layout->auxv) && adopt(layout, maps, tid);
	layout->in_vain = !grown && doubt == LAYOUT_UNKNOWN_ADDRESS;
	g_clear_pointer(&layout->reading, job_free);
	return true;
}

uint64_t mapping_bias(const struct mapping *mapping)
{
	const struct outline *outline = module_outline(mapping->module);
	uint64_t size = mapping->end - mapping->start;

	return mapping->start -
	       (outline ? outline_address(outline, mapping->offset, size) : mapping->offset);
}

/* A compiler that may not map memory writable and executable maps a memfd twice. */
bool mapping_is_generated(const struct mapping *mapping)
{
	if (!mapping || !mapping->module)
		return true;
	return (g_str_has_prefix(mapping->module->path, "/memfd:") ||
		g_str_equal(mapping->module->path, "/dev/zero")) &&
	       !module_outline(mapping->module);
}

/* The loader's mapping of a module. A runtime may map a part of its code a second time. */
static const struct mapping *main_mapping(const struct layout *layout, const struct module *module)
{
	const struct mapping *largest = NULL;

	for (unsigned int i = 0; i < layout->mappings->len; i++) {
		const struct mapping *mapping = mapping_at(layout->mappings, i);

		if (mapping->module == module &&
		    (!largest || mapping->end - mapping->start > largest->end - largest->start))
			largest = mapping;
	}
	return largest;
}

static struct module *module_near(const struct layout *layout, uint64_t address)
{
	for (unsigned int i = 0; i < layout->mappings->len; i++) {
		const struct mapping *mapping = mapping_at(layout->mappings, i);
		const struct outline *outline =
			mapping->module ? module_outline(mapping->module) : NULL;

		if (outline && outline_covers(outline, address - mapping_bias(mapping)))
			return mapping->module;
	}
	return NULL;
}

static int find_in(const struct layout *layout, struct module *module, const char *name,
		   bool exported_only, struct symbol *found)
{
	int err = module ? module_find(module, name, exported_only, found) : -ENOENT;

	if (!err)
		found->address += mapping_bias(main_mapping(layout, module));
	return err;
}

/* Only a library that exports the name has its tables loaded, so a native program pays little. */
int layout_symbol(const struct layout *layout, uint64_t near, const char *name,
		  struct symbol *found)
{
	int err;

	if (near)
		return find_in(layout, module_near(layout, near), name, false, found);
	err = find_in(layout, layout->program, name, false, found);
	if (err != -ENOENT)
		return err;
	for (unsigned int i = 0; err && i < layout->mappings->len; i++) {
		int result =
			find_in(layout, mapping_at(layout->mappings, i)->module, name, true, found);

		if (result != -ENOENT)
			err = result;
	}
	return err;
}
