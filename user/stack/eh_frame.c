#include "stack/eh_frame.h"

#include <dwarf.h>
#include <unistd.h>

#include "stack/ranges.h"

struct eh_frame {
	struct elf_file *excerpt; /* or NULL, if the tables were found by section */
	Dwarf_CFI *cfi;
	GArray *functions; /* struct range */
};

/* The least of an ELF file that libdw accepts. */
struct excerpt {
	Elf64_Ehdr header;
	Elf64_Phdr index;
	uint8_t bytes[];
};

/* How .eh_frame_hdr begins. */
struct index_header {
	uint8_t version;
	uint8_t tables_encoding;
	uint8_t other_encodings[2];
	int32_t tables; /* from this field to .eh_frame */
};

static bool find_segment(Elf *elf, unsigned int type, const GElf_Phdr *within, GElf_Phdr *segment)
{
	for (int i = 0; gelf_getphdr(elf, i, segment); i++)
		if (segment->p_type == type &&
		    (!within || within->p_offset - segment->p_offset < segment->p_filesz))
			return true;
	return false;
}

/* Nothing says where the tables end, so this copies up to the end of their segment. */
static struct elf_file *copy_excerpt(const struct elf_file *file, Elf_Data *tables,
				     uint64_t *address)
{
	GElf_Phdr index, segment;
	struct index_header header;
	struct excerpt *excerpt;
	uint64_t offset, first, end;

	if (!find_segment(file->elf, PT_GNU_EH_FRAME, NULL, &index) ||
	    !find_segment(file->elf, PT_LOAD, &index, &segment) ||
	    pread(file->fd, &header, sizeof(header), index.p_offset) != sizeof(header) ||
	    header.tables_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
		return NULL;
	offset = index.p_offset + offsetof(struct index_header, tables) + header.tables;
	first = MIN(offset, index.p_offset);
	end = segment.p_offset + segment.p_filesz;
	if (offset >= end || end - first > ELF_MAX_TABLE_BYTES)
		return NULL;

	excerpt = g_malloc0(sizeof(*excerpt) + end - first);
	if (pread(file->fd, excerpt->bytes, end - first, first) > 0)
		gelf_getehdr(file->elf, &excerpt->header);
	excerpt->header.e_phoff = offsetof(struct excerpt, index);
	excerpt->header.e_phnum = 1;
	excerpt->header.e_shoff = excerpt->header.e_shnum = excerpt->header.e_shstrndx = 0;
	excerpt->index = index;
	excerpt->index.p_offset += offsetof(struct excerpt, bytes) - first;

	*tables = (Elf_Data){ .d_buf = excerpt->bytes + (offset - first), .d_size = end - offset };
	*address = index.p_vaddr + (offset - index.p_offset);
	return elf_file_from_memory(excerpt, sizeof(*excerpt) + end - first);
}

/* A static program has no index, and so no program header for it. */
static bool find_section(const struct elf_file *file, Elf_Data *tables, uint64_t *address)
{
	GElf_Shdr header;
	const Elf_Data *data = elf_file_data(elf_file_section(file, ".eh_frame", &header));

	if (data) {
		*tables = *data;
		*address = header.sh_addr;
	}
	return data;
}

/* libdw does not say where a function starts. Linkers write it as 32 bits, relative to itself. */
static GArray *index_functions(Elf *elf, Elf_Data *tables, uint64_t address)
{
	const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
	GArray *functions = ranges_new();
	Dwarf_CFI_Entry entry;
	Dwarf_Off offset = 0;
	int32_t extent[2];

	while (!dwarf_next_cfi(ident, tables, true, offset, &offset, &entry)) {
		uint64_t start;

		if (dwarf_cfi_cie_p(&entry) || entry.fde.start + sizeof(extent) > entry.fde.end)
			continue;
		memcpy(extent, entry.fde.start, sizeof(extent));
		start = address + (entry.fde.start - (uint8_t *)tables->d_buf) + extent[0];
		ranges_add(functions, start, start + extent[1], 0);
	}
	ranges_sort(functions);
	return functions;
}

struct eh_frame *eh_frame_new(const struct elf_file *file)
{
	struct eh_frame *eh_frame = g_new0(struct eh_frame, 1);
	uint64_t address = 0;
	Elf_Data tables;

	eh_frame->excerpt = copy_excerpt(file, &tables, &address);
	if (eh_frame->excerpt || find_section(file, &tables, &address))
		eh_frame->cfi = dwarf_getcfi_elf((eh_frame->excerpt ?: file)->elf);
	if (!eh_frame->cfi) {
		eh_frame_free(eh_frame);
		return NULL;
	}
	eh_frame->functions = index_functions(file->elf, &tables, address);
	return eh_frame;
}

void eh_frame_free(struct eh_frame *eh_frame)
{
	if (!eh_frame)
		return;
	dwarf_cfi_end(eh_frame->cfi);
	elf_file_free(eh_frame->excerpt);
	g_clear_pointer(&eh_frame->functions, g_array_unref);
	g_free(eh_frame);
}

Dwarf_CFI *eh_frame_cfi(const struct eh_frame *eh_frame)
{
	return eh_frame ? eh_frame->cfi : NULL;
}

uint64_t eh_frame_function(const struct eh_frame *eh_frame, uint64_t address)
{
	const struct range *function = eh_frame ? ranges_find(eh_frame->functions, address) : NULL;

	return function ? function->start : 0;
}
