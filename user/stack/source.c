#include "stack/source.h"

#include <dwarf.h>

#include "stack/demangle.h"
#include "stack/download.h"
#include "stack/mapped.h"
#include "stack/own.h"
#include "stack/ranges.h"

#define MAX_NESTING 64
#define EVICT_EVERY_BYTES (16 << 20)
#define FOUNDATION_ALLOWANCE_BYTES (2 << 20)

struct dwarf_file {
	struct elf_file *file;
	Dwarf *dwarf;
};

/* In both indexes, the value of a range is the offset of its entry. */
struct source {
	struct dwarf_file main;
	struct dwarf_file supplement;
	GArray *units;
	GHashTable *functions; /* of each unit that was asked about */
};

static struct dwarf_file open_dwarf(const struct elf_file *file, uint64_t allowance)
{
	static const char *const sections[] = { "info", "abbrev",   "str",    "str_offsets", "addr",
						"line", "line_str", "ranges", "rnglists",    NULL };
	struct dwarf_file opened = { .file = file ? elf_file_mapped(file) : NULL };

	if (opened.file)
		opened.dwarf = elf_file_dwarf(opened.file, sections, allowance);
	return opened;
}

static void close_dwarf(struct dwarf_file *opened)
{
	dwarf_end(opened->dwarf);
	elf_file_free(opened->file);
}

static struct elf_file *open_file_with_lines(const struct place *place)
{
	g_autoptr(ElfFile) file = place_open(place);
	g_autoptr(ElfFile) debug = NULL;
	g_autofree char *build_id = NULL;

	if (!file || elf_file_has_lines(file))
		return g_steal_pointer(&file);
	debug = place_open_debug(place, file);
	if (debug && elf_file_has_lines(debug))
		return g_steal_pointer(&debug);
	build_id = elf_file_build_id(file);
	return elf_file_new(download_debug_file(build_id));
}

static void add_ranges(GArray *ranges, Dwarf_Die *entry)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	while ((next = dwarf_ranges(entry, next, &base, &start, &end)) > 0)
		ranges_add(ranges, start, end, dwarf_dieoffset(entry));
}

/*
 * Not from .debug_aranges, which clang and Go leave out. The kernel maps many pages around each
 * header that is touched. libdw is done with the section headers, which are all that was written.
 */
static GArray *index_units(const struct dwarf_file *main)
{
	Dwarf_Off offset = 0, evicted = 0, next;
	GArray *units = ranges_new();
	size_t header_size;
	Dwarf_Die unit;

	while (!dwarf_nextcu(main->dwarf, offset, &next, &header_size, NULL, NULL, NULL) &&
	       offset + header_size < next) {
		if (dwarf_offdie(main->dwarf, offset + header_size, &unit))
			add_ranges(units, &unit);
		offset = next;
		if (offset - evicted > EVICT_EVERY_BYTES) {
			mapped_evict(main->file->image);
			evicted = offset;
		}
	}
	ranges_sort(units);
	return units;
}

/*
 * Debuggers bring libc's DWARF with them. Uncompressing it would delay the first stall and double
 * our memory, for lines that nobody can change, so that is left to those who ask for debug files.
 */
static uint64_t heap_allowance(const struct place *place)
{
	bool asked = (place->debug_dirs && *place->debug_dirs) || download_is_enabled();

	return asked || !own_is_foundation(place->path) ? ELF_MAX_TABLE_BYTES :
							  FOUNDATION_ALLOWANCE_BYTES;
}

struct source *source_open(const struct place *place)
{
	g_autoptr(ElfFile) file = open_file_with_lines(place);
	g_autoptr(ElfFile) supplement = NULL;
	struct dwarf_file main = open_dwarf(file, heap_allowance(place));
	struct source *source;

	if (!main.dwarf) {
		close_dwarf(&main);
		return NULL;
	}
	source = g_new0(struct source, 1);
	source->main = main;
	supplement = place_open_supplement(place, file);
	source->supplement = open_dwarf(supplement, ELF_MAX_TABLE_BYTES);
	if (source->supplement.dwarf)
		dwarf_setalt(main.dwarf, source->supplement.dwarf);
	source->units = index_units(&main);
	source->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	return source;
}

void source_close(struct source *source)
{
	if (!source)
		return;
	g_hash_table_unref(source->functions);
	g_array_unref(source->units);
	close_dwarf(&source->main);
	close_dwarf(&source->supplement);
	g_free(source);
}

/* A function can be defined at any depth: in a namespace, a class or another function. */
static GArray *index_functions(const Dwarf_Die *unit)
{
	Dwarf_Die path[MAX_NESTING] = { *unit };
	GArray *functions = ranges_new();
	int depth = 0;

	do {
		if (dwarf_tag(&path[depth]) == DW_TAG_subprogram)
			add_ranges(functions, &path[depth]);
		if (depth + 1 < MAX_NESTING && !dwarf_child(&path[depth], &path[depth + 1]))
			depth++;
		else
			while (depth > 0 && dwarf_siblingof(&path[depth], &path[depth]))
				depth--;
	} while (depth > 0);
	ranges_sort(functions);
	return functions;
}

static bool find_entry(struct source *source, GArray *index, uint64_t address, Dwarf_Die *entry)
{
	const struct range *range = ranges_find(index, address);

	return range && dwarf_offdie(source->main.dwarf, range->value, entry);
}

static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
	int more = dwarf_child(scope, scope);

	while (more == 0 && dwarf_haspc(scope, address) != 1)
		more = dwarf_siblingof(scope, scope);
	return more == 0;
}

/* The function at `address` and then those that are inlined into it there. Returns how many. */
static unsigned int find_calls(struct source *source, Dwarf_Die *unit, uint64_t address,
			       Dwarf_Die calls[MAX_NESTING])
{
	void *key = (void *)dwarf_dieoffset(unit);
	GArray *functions = g_hash_table_lookup(source->functions, key);
	unsigned int count = 0;
	Dwarf_Die scope;

	if (!functions) {
		functions = index_functions(unit);
		g_hash_table_insert(source->functions, key, functions);
	}
	if (!find_entry(source, functions, address, &scope))
		return 0;
	calls[count++] = scope;
	while (count < MAX_NESTING && enter_scope(&scope, address))
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			calls[count++] = scope;
	return count;
}

static const char *string_of(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *entry, unsigned int name, uint64_t otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) ? otherwise : value;
}

/* A mangled name has the namespace too. In C, a linkage name is only an internal alias. */
static char *function_name(Dwarf_Die *function)
{
	const char *linkage = string_of(function, DW_AT_linkage_name);

	if (linkage && (g_str_has_prefix(linkage, "_Z") || g_str_has_prefix(linkage, "_R")))
		return demangle(linkage);
	return demangle(string_of(function, DW_AT_name));
}

static void set_position(struct frame *frame, Dwarf_Die *unit, const char *file, uint64_t line)
{
	const char *directory = string_of(unit, DW_AT_comp_dir);
	g_autofree char *path = NULL;

	if (!file)
		return;
	/* A reproducible build records its directory as a relative path. */
	if (*file == '/' || (directory && *directory == '/'))
		path = g_canonicalize_filename(file, *file == '/' ? "/" : directory);
	frame->file = frame_string(path ?: file);
	frame->line = line;
}

static void set_line(struct frame *frame, Dwarf_Die *unit)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, frame->offset);
	int line;

	if (!dwarf_lineno(row, &line))
		set_position(frame, unit, dwarf_linesrc(row, NULL, NULL), line);
}

static void set_call_site(struct frame *frame, Dwarf_Die *unit, Dwarf_Die *callee)
{
	size_t index = number_of(callee, DW_AT_call_file, SIZE_MAX);
	Dwarf_Files *files;

	if (!dwarf_getsrcfiles(unit, &files, NULL))
		set_position(frame, unit, dwarf_filesrc(files, index, NULL, NULL),
			     number_of(callee, DW_AT_call_line, 0));
}

struct stack *source_frames(struct source *source, const struct frame *symbol)
{
	Dwarf_Die unit, calls[MAX_NESTING];
	struct stack *frames;
	unsigned int count;

	if (!find_entry(source, source->units, symbol->offset, &unit))
		return NULL;
	count = find_calls(source, &unit, symbol->offset, calls);
	frames = stack_new();
	for (unsigned int level = MAX(count, 1); level-- > 0;) {
		struct frame frame = frame_copy(symbol);

		frame.inlined = level > 0;
		if (frame.inlined)
			g_clear_pointer(&frame.function, frame_string_release);
		if (!frame.function && count > 0)
			frame.function = function_name(&calls[level]);
		if (frames->depth == 0)
			set_line(&frame, &unit);
		else
			set_call_site(&frame, &unit, &calls[level + 1]);
		stack_push(frames, frame);
	}
	return frames;
}
