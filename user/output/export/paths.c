#include "output/export/paths.h"

#include <string.h>

#include "base/printable.h"
#include "output/describe.h"

static const char *intern(GStringChunk *names, char *name)
{
	g_autofree char *owned = name;

	return g_string_chunk_insert_const(names, owned);
}

/* "_[k]" is how flame graph tools mark the kernel. */
static char *name_of(const struct frame *frame)
{
	g_autofree char *name = describe_function(frame);

	return g_strconcat(name, frame->lang == LANG_KERNEL ? "_[k]" : "", NULL);
}

static struct path path_of(const struct sample *sample, GStringChunk *names)
{
	const struct stack *stack = sample->stack;
	struct path path = { .depth = stack->depth + 1, .ns = sample->ns };

	path.names = g_new(const char *, path.depth);
	path.names[0] = intern(names, printable(sample->comm ?: "[unknown]"));
	for (unsigned int i = 0; i < stack->depth; i++)
		path.names[stack->depth - i] = intern(names, name_of(&stack->frames[i]));
	return path;
}

unsigned int paths_shared_depth(const struct path *a, const struct path *b)
{
	unsigned int depth = 0;

	while (depth < MIN(a->depth, b->depth) && a->names[depth] == b->names[depth])
		depth++;
	return depth;
}

static int compare(const void *x, const void *y)
{
	const struct path *a = x, *b = y;
	unsigned int shared = paths_shared_depth(a, b);

	if (a->on_cpu != b->on_cpu)
		return b->on_cpu - a->on_cpu;
	if (shared == a->depth || shared == b->depth)
		return (a->depth > b->depth) - (a->depth < b->depth);
	return strcmp(a->names[shared], b->names[shared]);
}

static void merge_equal(GArray *sorted)
{
	struct path *paths = (struct path *)sorted->data;
	unsigned int kept = 0;

	for (unsigned int i = 0; i < sorted->len; i++) {
		if (kept && !compare(&paths[kept - 1], &paths[i])) {
			paths[kept - 1].ns += paths[i].ns;
			g_free(paths[i].names);
		} else {
			paths[kept++] = paths[i];
		}
	}
	g_array_set_size(sorted, kept);
}

struct paths paths_collect(const struct samples *samples, bool apart)
{
	struct paths paths = { g_array_new(FALSE, FALSE, sizeof(struct path)),
			       g_string_chunk_new(4096) };

	for (unsigned int i = 0; i < samples->list->len; i++) {
		const struct sample *sample = samples->list->pdata[i];
		struct path path = path_of(sample, paths.names);

		path.on_cpu = apart && sample->on_cpu;
		g_array_append_val(paths.sorted, path);
	}
	g_array_sort(paths.sorted, compare);
	merge_equal(paths.sorted);
	return paths;
}

void paths_clear(struct paths *paths)
{
	for (unsigned int i = 0; i < paths->sorted->len; i++)
		g_free(g_array_index(paths->sorted, struct path, i).names);
	g_array_unref(paths->sorted);
	g_string_chunk_free(paths->names);
}
