#include "stack/tables.h"

#include <lzma.h>

#include "stack/place.h"
#include "stack/ranges.h"

static GArray *find_stubs(const struct elf_file *file)
{
	static const char *const sections[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	GArray *stubs = ranges_new();
	GElf_Shdr header;

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		if (elf_file_section(file, sections[i], &header))
			ranges_add(stubs, header.sh_addr, header.sh_addr + header.sh_size, 0);
	ranges_sort(stubs);
	return stubs;
}

static uint64_t section_size(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	return elf_file_section(file, name, &header) ? header.sh_size : 0;
}

/* Takes over `file`. */
static struct tables *tables_new(struct elf_file *file)
{
	struct tables *tables;

	if (!file)
		return NULL;
	tables = g_new0(struct tables, 1);
	tables->all = symtab_from_elf(file, ".symtab");
	/* A .symtab repeats the exported symbols, unless it was stripped of all but a few. */
	if (!tables->all || section_size(file, ".symtab") < section_size(file, ".dynsym"))
		tables->exported = symtab_from_elf(file, ".dynsym");
	tables->has_lines = elf_file_has_lines(file);
	tables->stubs = find_stubs(file);
	tables->linked = own_find_linked(tables->all ?: tables->exported);
	tables->cfi = cfi_new(elf_file_afresh(file));
	return tables;
}

static void tables_free(void *data)
{
	struct tables *tables = data;

	symtab_free(tables->exported);
	symtab_free(tables->all);
	cfi_free(tables->cfi);
	g_array_unref(tables->stubs);
	g_free(tables);
}

static void *tables_read(void *place)
{
	return tables_new(place_open(place));
}

/* MiniDebugInfo is an ELF file of symbols, compressed with xz into a section. */
static struct elf_file *open_mini_debug_info(const struct elf_file *file)
{
	Elf_Data *packed = elf_file_data(elf_file_section(file, ".gnu_debugdata", NULL));
	lzma_ret result = LZMA_BUF_ERROR;

	for (size_t room = 1 << 20;
	     packed && result == LZMA_BUF_ERROR && room <= ELF_MAX_TABLE_BYTES; room *= 4) {
		uint64_t memory_limit = ELF_MAX_TABLE_BYTES;
		size_t used = 0, size = 0;
		uint8_t *image = g_malloc(room);

		result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &used,
						   packed->d_size, image, &size, room);
		if (result == LZMA_OK)
			return elf_file_from_memory(image, size);
		g_free(image);
	}
	return NULL;
}

static void *debug_tables_read(void *place)
{
	g_autoptr(ElfFile) file = place_open(place);

	return file ? tables_new(place_open_debug(place, file) ?: open_mini_debug_info(file)) :
		      NULL;
}

const struct job_kind tables_reading = { tables_read, place_unref, tables_free };
const struct job_kind debug_tables_reading = { debug_tables_read, place_unref, tables_free };
