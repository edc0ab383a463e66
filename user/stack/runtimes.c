#include "stack/runtimes.h"

#include <errno.h>

static const struct known_runtime {
	const struct runtime_ops *ops;
	bool keeps_frame_pointers;
} known_runtimes[] = {
	{ &python_runtime, false },
	{ &v8_runtime, true },
};

/* space_symbol() sets `unsure` too, whatever the reader makes of its error. */
static bool try_open(struct runtime *runtime, struct space *space,
		     const struct known_runtime *known)
{
	g_autofree char *version = NULL;
	int err = known->ops->open(space, &runtime->state, &version);

	if (err && err != -ENOENT && err != -ENOTSUP)
		runtime->unsure = true;
	if (err && (err != -ENOTSUP || runtime->unsure))
		return false;
	runtime->version = g_strdup(version ?: known->ops->name);
	runtime->keeps_frame_pointers = known->keeps_frame_pointers;
	if (!err)
		runtime->ops = known->ops;
	return true;
}

void runtime_search(struct runtime *runtime, struct space *space, unsigned int generation)
{
	if (runtime->version || (!runtime->unsure && generation == runtime->searched_generation))
		return;
	runtime->unsure = false;
	for (size_t i = 0; i < G_N_ELEMENTS(known_runtimes); i++)
		if (try_open(runtime, space, &known_runtimes[i]))
			break;
	runtime->searched_generation = generation;
}

void runtime_clear(struct runtime *runtime)
{
	if (runtime->ops)
		runtime->ops->close(runtime->state);
	g_free(runtime->version);
}
