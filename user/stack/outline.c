#include "stack/outline.h"

#include "stack/symtab.h"
#include "stall/frame.h"

static void *outline_read(void *place)
{
	g_autoptr(ElfFile) file = place_open(place);
	g_autofree char *build_id = NULL;
	struct outline *outline;
	struct symtab *exports;
	GElf_Phdr segment;
	GElf_Ehdr header;

	if (!file || !gelf_getehdr(file->elf, &header))
		return NULL;
	outline = g_new0(struct outline, 1);
	outline->entry = header.e_entry;
	outline->segments = g_array_new(FALSE, FALSE, sizeof(segment));
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			g_array_append_val(outline->segments, segment);

	build_id = elf_file_build_id(file);
	outline->build_id = frame_string(build_id);
	exports = symtab_from_elf(file, SHT_DYNSYM);
	if (exports)
		outline->exports = g_array_ref(symtab_hashes(exports));
	symtab_free(exports);
	return outline;
}

static void outline_free(void *data)
{
	struct outline *outline = data;

	g_array_unref(outline->segments);
	g_clear_pointer(&outline->exports, g_array_unref);
	g_clear_pointer(&outline->build_id, g_ref_string_release);
	g_free(outline);
}

const struct job_kind outline_reading = { outline_read, place_unref, outline_free };

/* A mapping starts on a page boundary, which may lie before its segment does. */
uint64_t outline_bias(const struct outline *outline, uint64_t start, uint64_t offset)
{
	for (unsigned int i = 0; i < outline->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(outline->segments, GElf_Phdr, i);

		if (segment->p_flags & PF_X && offset < segment->p_offset + segment->p_filesz)
			return start - offset + segment->p_offset - segment->p_vaddr;
	}
	return start - offset;
}

bool outline_covers(const struct outline *outline, uint64_t address)
{
	for (unsigned int i = 0; i < outline->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(outline->segments, GElf_Phdr, i);

		if (address - segment->p_vaddr < segment->p_memsz)
			return true;
	}
	return false;
}

bool outline_may_export(const struct outline *outline, const char *name)
{
	uint32_t hash = g_str_hash(name);

	for (unsigned int i = 0; outline->exports && i < outline->exports->len; i++)
		if (g_array_index(outline->exports, uint32_t, i) == hash)
			return true;
	return false;
}
