#include "stack/outline.h"

#include <unistd.h>

#include "stall/frame.h"

static void *outline_read(void *place)
{
	g_autoptr(ElfFile) file = place_open(place);
	g_autofree char *build_id = NULL;
	struct outline *outline;
	Elf_Data *gnu_hash;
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
	gnu_hash = elf_file_data(elf_file_section(file, ".gnu.hash", NULL));
	if (gnu_hash)
		outline->gnu_hash = g_bytes_new(gnu_hash->d_buf, gnu_hash->d_size);
	return outline;
}

static void outline_free(void *data)
{
	struct outline *outline = data;

	g_array_unref(outline->segments);
	g_bytes_unref(outline->gnu_hash);
	frame_string_release(outline->build_id);
	g_free(outline);
}

const struct job_kind outline_reading = { outline_read, place_unref, outline_free };

/* The loader maps whole pages, and a page of the file can hold parts of several segments. */
static bool is_mapped_as(const GElf_Phdr *segment, uint64_t offset, uint64_t size)
{
	uint64_t page = getpagesize();

	return segment->p_offset - offset < page &&
	       offset + size - (segment->p_offset + segment->p_filesz) < page;
}

uint64_t outline_address(const struct outline *outline, uint64_t offset, uint64_t size)
{
	const GElf_Phdr *best = NULL;

	for (unsigned int i = 0; i < outline->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(outline->segments, GElf_Phdr, i);

		if (!(segment->p_flags & PF_X) || offset >= segment->p_offset + segment->p_filesz)
			continue;
		if (!best ||
		    (is_mapped_as(segment, offset, size) && !is_mapped_as(best, offset, size)))
			best = segment;
	}
	return best ? offset - best->p_offset + best->p_vaddr : offset;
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

/* Among the section's words is the hash of each exported name, but for its lowest bit. */
bool outline_may_export(const struct outline *outline, const char *name)
{
	const uint32_t *words;
	uint32_t hash = elf_gnu_hash(name);
	size_t size;

	if (!outline->gnu_hash)
		return true;
	words = g_bytes_get_data(outline->gnu_hash, &size);
	for (size_t i = 0; i < size / sizeof(*words); i++)
		if ((words[i] | 1) == (hash | 1))
			return true;
	return false;
}
