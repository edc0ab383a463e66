#include "stack/python/activity.h"

#include "stack/python/own.h"

#define DATA_MAX_BYTES (8 * 1024 * 1024)
#define WINDOW_BYTES (64 * 1024)

/* PyMethodDef, which is part of the stable ABI. */
struct method {
	uint64_t name, function, flags, doc;
};

enum {
	METH_NOARGS = 0x4,
	METH_FASTCALL_KEYWORDS = 0x82,
	METH_METHOD = 0x200,
};

static bool is_text(const struct python *python, uint64_t address, const char *text)
{
	char copy[sizeof("fullmatch")];

	return !space_read(python->space, address, copy, strlen(text) + 1) &&
	       memcmp(copy, text, strlen(text) + 1) == 0;
}

/* A pattern's methods begin with match and fullmatch, and a scanner's with match and search. */
static bool starts_matchers(const struct python *python, const struct method *table)
{
	uint64_t flags = table[0].flags & ~(uint64_t)METH_METHOD;

	return (flags == METH_FASTCALL_KEYWORDS || flags == METH_NOARGS) &&
	       table[1].flags == table[0].flags && is_text(python, table[0].name, "match") &&
	       (is_text(python, table[1].name, "fullmatch") ||
		is_text(python, table[1].name, "search"));
}

/* The methods that match come first, and are all called the same way. */
static void add_matchers(const struct python *python, struct python_matchers *matchers,
			 uint64_t table, uint64_t flags)
{
	struct method method;

	for (; matchers->count < PYTHON_MATCHERS_MAX; table += sizeof(method)) {
		if (space_read(python->space, table, &method, sizeof(method)) ||
		    method.flags != flags)
			return;
		matchers->functions[matchers->count++] = method.function;
	}
}

/* The tables have no exported name, so they are looked for in the interpreter's data. */
static void find_matchers(const struct python *python, struct python_matchers *matchers)
{
	const size_t overlap = 2 * sizeof(struct method) - sizeof(uint64_t);
	g_autofree uint64_t *window = g_malloc(WINDOW_BYTES);
	uint64_t anchor, start, end;

	matchers->searched = true;
	/* A variable that no program uses, so that none has a copy of it. */
	if (space_symbol(python->space, python->evaluator, "PyDictRevIterKey_Type", &anchor,
			 NULL) ||
	    space_mapping(python->space, anchor, &start, &end) || end - start > DATA_MAX_BYTES)
		return;
	for (; start + overlap < end; start += WINDOW_BYTES - overlap) {
		size_t size = MIN(end - start, WINDOW_BYTES);

		if (space_read(python->space, start, window, size))
			return;
		for (size_t at = 0; at + overlap < size; at += sizeof(*window)) {
			const struct method *table = (void *)&window[at / sizeof(*window)];

			if (starts_matchers(python, table))
				add_matchers(python, matchers, start + at, table->flags);
		}
	}
}

static bool is_matcher(const struct python *python, struct python_matchers *matchers,
		       const struct machine_frame *frame)
{
	const struct frame *name = &frame->names[frame->name_count - 1];
	/* Modules are loaded at whole pages, and `offset` may be of the byte before `pc`. */
	uint64_t load_bias = (frame->pc - name->offset) & ~UINT64_C(0xfff);

	if (!matchers->searched)
		find_matchers(python, matchers);
	for (unsigned int i = 0; i < matchers->count; i++)
		if (matchers->functions[i] == load_bias + name->entry)
			return true;
	return false;
}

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
static bool is_collecting(const struct python *python, const struct python_moment *moment)
{
	uint64_t collector = moment->sample->collector;

	return collector && moment->callees &&
	       python_moment_refers_to(moment, collector, python->at.gc_size);
}

enum activity python_activity(const struct python *python, struct python_matchers *matchers,
			      const struct python_moment *moment, const char *file)
{
	if (moment->sample->awaits_gil)
		return ACTIVITY_GIL;
	if (is_collecting(python, moment))
		return ACTIVITY_GC;
	for (unsigned int i = 0; i < moment->callees; i++) {
		enum activity activity = extension_activity(&moment->frames[i]);

		if (activity != ACTIVITY_NONE)
			return activity;
		if (is_matcher(python, matchers, &moment->frames[i]))
			return ACTIVITY_REGEX;
	}
	file = file ? python_library_path(file) : NULL;
	return file && g_str_has_prefix(file, "json/") ? ACTIVITY_JSON : ACTIVITY_NONE;
}
