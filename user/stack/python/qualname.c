#include "stack/python/qualname.h"

#define VISITS_MAX 2048
#define DEPTH_MAX 8

#define CODE_OPTIMIZED 0x1 /* a function, as opposed to the body of a class or a module */
#define CODE_NESTED 0x10
#define TYPE_IS_HEAP (UINT64_C(1) << 9)
#define TYPE_IS_TYPE (UINT64_C(1) << 31)

/* From Objects/dict-common.h, which is not installed: the entries follow a table of indices. */
struct dict_keys {
	uint64_t references, size, lookup, usable, entry_count;
};

struct dict_entry {
	uint64_t hash, key, value;
};

struct search {
	const struct python *python;
	const struct python_code *wanted;
	uint64_t globals;
	uint64_t module_name;
	uint64_t function_type, static_type, class_type, property_type;
	GHashTable *visited;
	char *found;
};

/* NOLINTBEGIN(misc-no-recursion): DEPTH_MAX bounds it. */

static void visit(struct search *search, uint64_t object, unsigned int depth);

static uint64_t member(const struct search *search, uint64_t object, uint32_t offset)
{
	return python_pointer(search->python, object + offset);
}

static bool is_over(const struct search *search)
{
	return search->found || g_hash_table_size(search->visited) >= VISITS_MAX;
}

static bool enter(struct search *search, uint64_t object, unsigned int depth)
{
	return object && depth < DEPTH_MAX && !is_over(search) &&
	       g_hash_table_add(search->visited, (void *)object);
}

/* Returns the items, of which `count` says how many. */
static uint64_t *read_tuple(const struct search *search, uint64_t tuple, size_t *count)
{
	const struct python *python = search->python;
	uint64_t length = tuple ? member(search, tuple, python->at.object_size) : 0;
	uint64_t *items;

	*count = MIN(length, VISITS_MAX);
	items = g_new(uint64_t, *count);
	if (*count && space_read(python->space, tuple + python->at.tuple_items, items,
				 *count * sizeof(*items)))
		*count = 0;
	return items;
}

static bool has_locals_part(const struct python_code_head *head, const char *name)
{
	return head->flags & CODE_OPTIMIZED &&
	       (!g_str_has_suffix(name, ">") || g_str_has_suffix(name, "<lambda>"));
}

/* What a function defines is among its constants. */
static void visit_code(struct search *search, uint64_t address, const struct python_code_head *head,
		       const char *name, unsigned int depth)
{
	g_autofree uint64_t *items = NULL;
	size_t count = 0;

	if (address == search->wanted->address)
		search->found = g_strdup(name);
	else if (search->wanted->head.flags & CODE_NESTED &&
		 head->first_line <= search->wanted->head.first_line)
		items = read_tuple(search, head->consts, &count);
	for (size_t i = 0; i < count; i++) {
		g_autofree char *last = NULL, *qualified = NULL;
		struct python_code_head inner;

		if (!enter(search, items[i], depth) ||
		    !python_code_read_head(search->python, items[i], &inner))
			continue;
		last = python_read_text(search->python, inner.name);
		qualified = g_strconcat(name, has_locals_part(head, name) ? ".<locals>." : ".",
					last, NULL);
		visit_code(search, items[i], &inner, qualified, depth + 1);
	}
}

static void visit_cells(struct search *search, uint64_t closure, unsigned int depth)
{
	size_t count;
	uint64_t *cells = read_tuple(search, closure, &count);

	for (size_t i = 0; i < count && !is_over(search); i++)
		visit(search, member(search, cells[i], search->python->at.cell_value), depth + 1);
	g_free(cells);
}

/* A decorator's wrapper keeps the real function in its closure, and may have taken its name. */
static void visit_function(struct search *search, uint64_t function, unsigned int depth)
{
	const struct python_layout *at = &search->python->at;
	g_autofree char *name = NULL;
	struct python_code_head head;
	uint64_t code;

	visit_cells(search, member(search, function, at->function_closure), depth);
	if (search->found || member(search, function, at->function_globals) != search->globals)
		return;
	code = member(search, function, at->function_code);
	if (!python_code_read_head(search->python, code, &head) || head.flags & CODE_NESTED)
		return;
	name = python_read_text(search->python, member(search, function, at->function_name));
	if (name)
		visit_code(search, code, &head, name, 0);
}

static void visit_values(struct search *search, uint64_t dict, unsigned int depth)
{
	const struct python *python = search->python;
	uint64_t address = member(search, dict, python->at.dict_keys);
	g_autofree struct dict_entry *entries = NULL;
	struct dict_keys keys;

	if (space_read(python->space, address, &keys, sizeof(keys)) || !keys.entry_count ||
	    keys.entry_count > VISITS_MAX)
		return;
	address += sizeof(keys) + keys.size * (keys.size <= UINT8_MAX ? 1 : 2);
	entries = g_new(struct dict_entry, keys.entry_count);
	if (space_read(python->space, address, entries, keys.entry_count * sizeof(*entries)))
		return;
	/* A module's first entry is __name__, and a class's __module__: skip imported classes. */
	if (dict == search->globals)
		search->module_name = entries->value;
	else if (entries->value != search->module_name)
		return;
	for (size_t i = 0; i < keys.entry_count; i++)
		visit(search, entries[i].value, depth + 1);
}

static void visit(struct search *search, uint64_t object, unsigned int depth)
{
	const struct python_layout *at = &search->python->at;
	uint64_t type;

	if (!enter(search, object, depth))
		return;
	type = member(search, object, at->object_type);
	if (type == search->function_type)
		visit_function(search, object, depth);
	else if (type == search->static_type || type == search->class_type ||
		 type == search->property_type)
		/* Like a cell, each of these has what it wraps as its first member. */
		visit(search, member(search, object, at->cell_value), depth + 1);
	else if (member(search, type, at->type_flags) & TYPE_IS_TYPE &&
		 member(search, object, at->type_flags) & TYPE_IS_HEAP)
		visit_values(search, member(search, object, at->type_dict), depth);
}

/* NOLINTEND(misc-no-recursion) */

char *python_qualname(const struct python *python, const struct python_code *code, uint64_t globals)
{
	g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
	struct search search = {
		.python = python,
		.wanted = code,
		.globals = globals,
		.function_type = python_symbol(python, "PyFunction_Type"),
		.static_type = python_symbol(python, "PyStaticMethod_Type"),
		.class_type = python_symbol(python, "PyClassMethod_Type"),
		.property_type = python_symbol(python, "PyProperty_Type"),
		.visited = visited,
	};
	struct python_code_head now;

	if (!(code->head.flags & CODE_OPTIMIZED) ||
	    !python_code_read_head(python, code->address, &now) ||
	    memcmp(&now, &code->head, sizeof(now)) != 0)
		return NULL;
	visit_values(&search, globals, 0);
	return search.found;
}
