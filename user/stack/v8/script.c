#include "stack/v8/script.h"

#include <string.h>

#include "stack/v8/text.h"

enum {
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_LINE_OFFSET = 24,
	SCRIPT_ID = 64,
};

enum {
	MAX_NAME = 1024,
	MAX_SCRIPTS = 512,
	MAX_MARKS = 128 * 1024,
	/* V8 seldom keeps a table of lines, and a mark at this spacing is far smaller than one. */
	MARK_SPACING = 512,
};

/* Known by its contents: the collector moves scripts, and each worker numbers its own. */
struct script {
	char *name; /* NULL for code from eval() */
	int32_t id;
	int32_t length;

	char *file;
	bool own;
	GArray *marks; /* of uint32_t: the line breaks before each multiple of MARK_SPACING */
};

struct v8_scripts {
	GHashTable *known;
	size_t marks;
};

static unsigned int script_hash(const void *key)
{
	const struct script *script = key;

	return script->id ^ script->length;
}

static gboolean script_equal(const void *a, const void *b)
{
	const struct script *x = a, *y = b;

	return x->id == y->id && x->length == y->length && g_strcmp0(x->name, y->name) == 0;
}

static void script_free(void *data)
{
	struct script *script = data;

	g_free(script->name);
	g_free(script->file);
	g_array_unref(script->marks);
	g_free(script);
}

struct v8_scripts *v8_scripts_new(void)
{
	struct v8_scripts *scripts = g_new0(struct v8_scripts, 1);

	scripts->known = g_hash_table_new_full(script_hash, script_equal, script_free, NULL);
	return scripts;
}

void v8_scripts_free(struct v8_scripts *scripts)
{
	g_hash_table_unref(scripts->known);
	g_free(scripts);
}

/* An ES module is named by a URL, which may end in a query. */
static char *file_of(const char *name)
{
	char *path = NULL;

	if (g_str_has_prefix(name, "file://"))
		g_uri_split(name, G_URI_FLAGS_NONE, NULL, NULL, NULL, NULL, &path, NULL, NULL,
			    NULL);
	return path ? path : g_strdup(name);
}

bool v8_is_library(const char *file)
{
	return g_str_has_prefix(file, "node:") || strstr(file, "/node_modules/") ||
	       g_str_has_prefix(file, "/usr/share/nodejs/");
}

static struct script *add_script(struct v8_scripts *scripts, struct space *space,
				 const struct script *key)
{
	struct script *script = g_memdup2(key, sizeof(*key));

	if (script->name) {
		script->name = g_strdup(key->name);
		script->file = file_of(script->name);
		script->own = space_owns(space, script->file, !v8_is_library(script->file));
	}
	script->marks = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	g_array_set_size(script->marks, 1);
	g_hash_table_add(scripts->known, script);
	return script;
}

static struct script *find_script(struct v8_scripts *scripts, struct v8_heap *heap, uint64_t object,
				  uint64_t source)
{
	g_autofree char *text = v8_string_text(heap, v8_field(heap, object, SCRIPT_NAME), MAX_NAME);
	struct script *script, key = {
		.name = text && text[0] ? text : NULL,
		.id = v8_smi(v8_field(heap, object, SCRIPT_ID)),
		.length = v8_string_length(heap, source),
	};

	if (g_hash_table_size(scripts->known) >= MAX_SCRIPTS || scripts->marks >= MAX_MARKS) {
		g_hash_table_remove_all(scripts->known);
		scripts->marks = 0;
	}
	script = g_hash_table_lookup(scripts->known, &key);
	return script ? script : add_script(scripts, heap->space, &key);
}

/* The line breaks that end within `count` units from `start`, or -1. */
static int count_breaks(struct v8_heap *heap, uint64_t source, uint32_t start, uint32_t count)
{
	gunichar2 units[MARK_SPACING + 1];
	int breaks = 0;

	/* One more unit tells whether a carriage return ends the line by itself. */
	if (!v8_string_read(heap, source, start, count + 1, units))
		return -1;
	for (uint32_t i = 0; i < count; i++)
		breaks += units[i] == '\n' || (units[i] == '\r' && units[i + 1] != '\n') ||
			  units[i] == 0x2028 || units[i] == 0x2029;
	return breaks;
}

/* The line breaks before `position`, or -1. Counts no further into the source than it must. */
static int64_t breaks_before(struct v8_scripts *scripts, struct v8_heap *heap,
			     struct script *script, uint64_t source, uint32_t position)
{
	uint32_t mark = MIN(position / MARK_SPACING, script->marks->len - 1);
	uint32_t total = g_array_index(script->marks, uint32_t, mark);

	for (; mark < MAX_MARKS; mark++) {
		uint32_t count = MIN(position - mark * MARK_SPACING, MARK_SPACING);
		int breaks = count_breaks(heap, source, mark * MARK_SPACING, count);

		if (breaks < 0)
			break;
		total += breaks;
		if (count < MARK_SPACING)
			return total;
		g_array_append_val(script->marks, total);
		scripts->marks++;
	}
	return -1;
}

void v8_script_locate(struct v8_scripts *scripts, struct v8_heap *heap, uint64_t object,
		      int32_t position, struct frame *frame)
{
	uint64_t source = v8_field(heap, object, SCRIPT_SOURCE);
	struct script *script = find_script(scripts, heap, object, source);
	int64_t breaks,
		first_line = 1 + (int64_t)v8_smi(v8_field(heap, object, SCRIPT_LINE_OFFSET));

	frame->file = frame_string(script->file);
	frame->own = script->own;
	if (position < 0 || script->length <= 0 || position > script->length)
		return;
	breaks = breaks_before(scripts, heap, script, source, MIN(position, script->length - 1));
	if (breaks >= 0)
		frame->line = MAX(first_line + breaks, 0);
}
