#include "stack/elf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stack/mapped.h"

#if defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#else
#define NATIVE_MACHINE EM_AARCH64
#endif

#define MAX_BUILD_ID_BYTES 64
#define MAX_INDEX_BYTES (16 << 20)

static void __attribute__((constructor)) start_libelf(void)
{
	elf_version(EV_CURRENT);
}

/* Only an object file needs the wider counts, and libelf allocates for whatever they claim. */
static bool is_native_module(const Elf64_Ehdr *header)
{
	return header->e_machine == NATIVE_MACHINE && header->e_ident[EI_CLASS] == ELFCLASS64 &&
	       header->e_ident[EI_DATA] == ELFDATA2LSB && header->e_phnum != PN_XNUM &&
	       (header->e_shnum || !header->e_shoff);
}

static bool spend(uint64_t *allowance, uint64_t bytes)
{
	if (bytes > *allowance)
		return false;
	*allowance -= bytes;
	return true;
}

static void hide(Elf_Scn *section, GElf_Shdr *header)
{
	header->sh_type = SHT_NOBITS;
	gelf_update_shdr(section, header);
}

/* The libraries read notes and the names of sections whole, by themselves. */
static void hide_huge_indexes(Elf *elf)
{
	uint64_t allowance = MAX_INDEX_BYTES;
	Elf_Scn *section = NULL;
	size_t names = SHN_UNDEF;
	GElf_Phdr segment;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	while (gelf_getshdr(section = elf_nextscn(elf, section), &header))
		if ((header.sh_type == SHT_NOTE || elf_ndxscn(section) == names) &&
		    (header.sh_flags & SHF_COMPRESSED || !spend(&allowance, header.sh_size)))
			hide(section, &header);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE && !spend(&allowance, segment.p_filesz))
			gelf_update_phdr(elf, i, &(GElf_Phdr){ .p_type = PT_NULL });
}

/* Takes over the descriptor or the image of `source`. */
static struct elf_file *begin(struct elf_file source, const Elf64_Ehdr *header, size_t size)
{
	struct elf_file *file = g_memdup2(&source, sizeof(source));

	if (size >= sizeof(*header) && is_native_module(header))
		file->elf = file->image ? elf_memory(file->image, size) :
					  elf_begin(file->fd, ELF_C_READ, NULL);
	if (elf_kind(file->elf) != ELF_K_ELF) {
		elf_file_free(file);
		return NULL;
	}
	hide_huge_indexes(file->elf);
	return file;
}

static struct elf_file *from_image(void *image, size_t size, GDestroyNotify free_image)
{
	struct elf_file source = { .fd = -1, .image = image, .free_image = free_image };

	return image ? begin(source, image, size) : NULL;
}

struct elf_file *elf_file_from_memory(void *image, size_t size)
{
	return from_image(image, size, g_free);
}

struct elf_file *elf_file_new(int fd)
{
	Elf64_Ehdr header;
	ssize_t size;

	if (fd < 0)
		return NULL;
	size = pread(fd, &header, sizeof(header), 0);
	return begin((struct elf_file){ .fd = fd }, &header, MAX(size, 0));
}

struct elf_file *elf_file_mapped(const struct elf_file *file)
{
	struct stat status;

	if (fstat(file->fd, &status))
		return NULL;
	return from_image(mapped_open(file->fd, status.st_size), status.st_size, mapped_close);
}

struct elf_file *elf_file_afresh(struct elf_file *file)
{
	int fd = file->fd;

	if (fd < 0)
		return file;
	file->fd = -1;
	elf_file_free(file);
	return elf_file_new(fd);
}

void elf_file_detach(struct elf_file *file)
{
	if (file->fd < 0)
		return;
	elf_cntl(file->elf, ELF_C_FDDONE);
	close(file->fd);
	file->fd = -1;
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	elf_file_detach(file);
	elf_end(file->elf);
	if (file->image)
		file->free_image(file->image);
	g_free(file);
}

/* "" for a section without a name or without contents. */
static const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	const char *name = NULL;
	size_t names;

	if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
	    !elf_getshdrstrndx(elf, &names))
		name = elf_strptr(elf, names, header->sh_name);
	return name ?: "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	GElf_Shdr unwanted;

	while ((section = elf_nextscn(file->elf, section)))
		if (g_str_equal(section_name(file->elf, section, header ?: &unwanted), name))
			break;
	return section;
}

Elf_Data *elf_file_data(Elf_Scn *section)
{
	GElf_Shdr header;
	Elf_Data *data;

	if (!gelf_getshdr(section, &header) || header.sh_size > ELF_MAX_TABLE_BYTES)
		return NULL;
	data = elf_getdata(section, NULL);
	return data && data->d_buf && data->d_size ? data : NULL;
}

char *elf_hex(const void *bytes, size_t size)
{
	GString *hex;

	if (size < 2 || size > MAX_BUILD_ID_BYTES)
		return NULL;
	hex = g_string_new(NULL);
	for (size_t i = 0; i < size; i++)
		g_string_append_printf(hex, "%02x", ((const uint8_t *)bytes)[i]);
	return g_string_free(hex, FALSE);
}

char *elf_file_build_id(const struct elf_file *file)
{
	const void *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &bytes);

	return size > 0 ? elf_hex(bytes, size) : NULL;
}

bool elf_file_has_lines(const struct elf_file *file)
{
	return elf_file_section(file, ".debug_line", NULL) ||
	       elf_file_section(file, ".zdebug_line", NULL);
}

/* The memory that libdw will allocate for a section. */
static uint64_t heap_bytes(const struct elf_file *file, Elf_Scn *section, const GElf_Shdr *header,
			   const char *name)
{
	GElf_Chdr compression;

	if (header->sh_flags & SHF_COMPRESSED)
		return gelf_getchdr(section, &compression) ? compression.ch_size : 0;
	if (g_str_has_prefix(name, ".zdebug_"))
		return MAX(dwelf_scn_gnu_compressed_size(section), 0);
	return file->image ? 0 : header->sh_size;
}

static bool is_listed(const char *name, const char *const *names)
{
	return (g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_")) &&
	       g_strv_contains(names, strchr(name, '_') + 1);
}

/* Hiding the link to a supplementary file also keeps libdw from opening paths by itself. */
Dwarf *elf_file_dwarf(struct elf_file *file, const char *const *names, uint64_t allowance)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(file->elf, section))) {
		const char *name = section_name(file->elf, section, &header);

		if (is_listed(name, names)) {
			if (!spend(&allowance, heap_bytes(file, section, &header, name)))
				return NULL;
		} else if (strstr(name, "debug")) {
			hide(section, &header);
		}
	}
	return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}
