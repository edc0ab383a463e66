/* Folded stacks: "process;outer;inner microseconds", as flame graph tools read them. */
#include <inttypes.h>

#include "base/clock.h"
#include "output/export/paths.h"

static void put_path(const struct path *path, GString *out)
{
	uint64_t us = (path->ns + NS_PER_US / 2) / NS_PER_US;

	if (!us)
		return;
	for (unsigned int i = 0; i < path->depth; i++) {
		if (i)
			g_string_append_c(out, ';');
		for (const char *c = path->names[i]; *c; c++)
			g_string_append_c(out, *c == ';' ? ':' : *c);
	}
	g_string_append_printf(out, " %" PRIu64 "\n", us);
}

static void write_folded(const struct samples *samples, GString *out)
{
	struct paths paths = paths_collect(samples, false);

	for (unsigned int i = 0; i < paths.sorted->len; i++)
		put_path(&g_array_index(paths.sorted, struct path, i), out);
	paths_clear(&paths);
}

struct renderer *folded_renderer_new(const struct render_options *options)
{
	return samples_renderer_new(write_folded);
}
