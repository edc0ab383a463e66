#include "stack/python/activity.h"

#include "stack/python/own.h"

static enum activity extension_activity(const struct machine_frame *frame)
{
	static const struct {
		const char *module;
		enum activity activity;
	} extensions[] = {
		{ "_json", ACTIVITY_JSON },   { "orjson", ACTIVITY_JSON },
		{ "ujson", ACTIVITY_JSON },   { "rapidjson", ACTIVITY_JSON },
		{ "_regex", ACTIVITY_REGEX },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++)
		if (python_is_extension(frame, extensions[i].module))
			return extensions[i].activity;
	return ACTIVITY_NONE;
}

/* The flag is the whole interpreter's. The thread that collects also points at the lists. */
static bool is_collecting(const struct python *python, const struct python_moment *moment,
			  uint64_t collector)
{
	return collector && moment->callees &&
	       python_moment_refers_to(moment, collector, python->at.gc_size);
}

static bool is_in_json(const struct python_moment *moment)
{
	const char *file = python_sample_frame(moment->sample, 0)->code->path;

	file = file ? python_library_path(file) : NULL;
	return file && g_str_has_prefix(file, "json/");
}

enum activity python_activity(const struct python *python, struct python_matchers *matchers,
			      const struct python_moment *moment)
{
	const struct python_sample *sample = python_sample_of(moment->capture);

	/* The copy confirms these two, so they hold even if the frames were read too late. */
	if (sample->awaits_gil)
		return ACTIVITY_GIL;
	if (is_collecting(python, moment, sample->collector))
		return ACTIVITY_GC;
	for (unsigned int i = 0; i < moment->callees; i++) {
		enum activity activity = extension_activity(&moment->frames[i]);

		if (activity != ACTIVITY_NONE)
			return activity;
		if (python_is_matching(python, matchers, moment, i))
			return ACTIVITY_REGEX;
	}
	return moment->sample && is_in_json(moment) ? ACTIVITY_JSON : ACTIVITY_NONE;
}
