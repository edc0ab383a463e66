#include "stack/v8/activity.h"

#include <string.h>

#include "stack/prefix.h"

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
	NULL,
};

bool v8_is_generated(const struct machine_frame *frame)
{
	static const char *const builtins[] = { BUILTIN_PREFIX, "v8_Default_embedded_blob", NULL };
	const char *function = machine_frame_outermost(frame)->function;

	return frame->no_cfi && (!function || prefix_skip(function, builtins));
}

enum activity v8_activity_of(const struct machine_frame *frame)
{
	static const char *const within_v8[] = { "v8::internal::", BUILTIN_PREFIX, NULL };
	const char *name = prefix_skip(machine_frame_outermost(frame)->function, within_v8);

	if (!name)
		return ACTIVITY_NONE;
	if (prefix_skip(name, collectors))
		return ACTIVITY_GC;
	if (strstr(name, "RegExp") || strstr(name, "Irregexp"))
		return ACTIVITY_REGEX;
	return strstr(name, "Json") ? ACTIVITY_JSON : ACTIVITY_NONE;
}
