#include "stack/survey.h"

#include <errno.h>

#include "stack/space_private.h"

static void add_tables(struct module_survey *survey, const struct tables *tables)
{
	if (!tables)
		return;
	if (tables->exported)
		survey->symbols = MAX(survey->symbols, SURVEY_EXPORTED_SYMBOLS);
	if (tables->all)
		survey->symbols = SURVEY_ALL_SYMBOLS;
	survey->unwind_tables |= tables->cfi != NULL;
	survey->lines |= tables->has_lines;
}

static struct module_survey survey_module(struct space *space, const struct mapping *mapping)
{
	struct module *module = mapping->module;
	const struct tables *tables = module_tables(module);
	struct module_survey survey = { .path = module->path,
					.own = space_owns(space, module->path, mapping->own),
					.readable = tables != NULL };

	if (tables) {
		survey.build_id = module_outline(module)->build_id;
		add_tables(&survey, tables);
		add_tables(&survey, module_debug_tables(module));
	}
	return survey;
}

int space_survey(struct space *space, void (*visit)(const struct module_survey *, void *arg),
		 void *arg)
{
	const struct layout *layout = &space->layout;
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GQueue order = G_QUEUE_INIT;
	struct mapping *mapping;

	space_prepare(space);
	for (unsigned int i = 0; i < layout->mappings->len; i++) {
		mapping = &g_array_index(layout->mappings, struct mapping, i);
		if (!mapping_is_generated(mapping) && g_hash_table_add(seen, mapping->module))
			g_queue_push_nth(&order, mapping,
					 mapping->module == layout->program ? 0 : -1);
	}
	while ((mapping = g_queue_pop_head(&order))) {
		struct module_survey survey = survey_module(space, mapping);

		visit(&survey, arg);
	}
	/* The search for a runtime may have been ahead of the tables. */
	space_prepare(space);
	return layout->mappings->len > 0 ? 0 : -ESRCH;
}

const char *space_runtime(const struct space *space, bool *readable)
{
	*readable = !runtime_is_unreadable(&space->runtime);
	return space->runtime.version;
}
