#include "stack/v8/activity.h"

#include <string.h>

#define BUILTIN_PREFIX "Builtins_"

/*
 * Entry points, which stay on the stack for as long as the work lasts. They are exported, so a
 * stripped build has their names too.
 */
static const char *const collectors[] = {
	"Heap::CollectGarbage",
	"Heap::CollectAll",
	"Heap::PerformGarbageCollection",
	"Heap::StartIncrementalMarking",
	"Heap::FinalizeIncrementalMarking",
	"Heap::EnsureSweepingCompleted",
	"IncrementalMarking",
	"MarkCompactCollector::",
	"ScavengerCollector::",
	"Sweeper::",
};

static bool is_collector(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(collectors); i++)
		if (g_str_has_prefix(name, collectors[i]))
			return true;
	return false;
}

/* What follows V8's namespace or the prefix of its builtins, or NULL. */
static const char *name_within_v8(const char *function)
{
	static const char *const prefixes[] = { "v8::internal::", BUILTIN_PREFIX };

	for (size_t i = 0; function && i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(function, prefixes[i]))
			return function + strlen(prefixes[i]);
	return NULL;
}

/* The last name is the function itself; the others were inlined into it. */
static const char *function_of(const struct machine_frame *frame)
{
	return frame->names[frame->name_count - 1].function;
}

bool v8_is_generated(const struct machine_frame *frame)
{
	const char *function = function_of(frame);

	return frame->no_cfi && (!function || g_str_has_prefix(function, BUILTIN_PREFIX) ||
				 g_str_has_prefix(function, "v8_Default_embedded_blob"));
}

enum activity v8_activity_of(const struct machine_frame *frame)
{
	const char *name = name_within_v8(function_of(frame));

	if (!name)
		return ACTIVITY_NONE;
	if (is_collector(name))
		return ACTIVITY_GC;
	if (strstr(name, "RegExp") || strstr(name, "Irregexp"))
		return ACTIVITY_REGEX;
	return strstr(name, "Json") ? ACTIVITY_JSON : ACTIVITY_NONE;
}
