/* An open ELF file of this machine's architecture, and the parts of it that many readers need. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>
#include <glib.h>
#include <stdbool.h>

/* The most that one table of a file may take in memory, once it is uncompressed. */
#define ELF_MAX_TABLE_BYTES (256 << 20)

struct elf_file {
	Elf *elf;
	int fd; /* -1 once nothing more will be read */
	void *image; /* the whole file, if it is in memory */
	GDestroyNotify free_image;
};

/* Takes over `fd`, which may be an error. Sections are copied as they are used. May return NULL. */
struct elf_file *elf_file_new(int fd);
/* The same for a file in memory. Takes over `image`, which is from g_malloc(). */
struct elf_file *elf_file_from_memory(void *image, size_t size);
/* The same file, paged in as it is used and whatever its size, for the calling thread. Or NULL. */
struct elf_file *elf_file_mapped(const struct elf_file *file);
void elf_file_free(struct elf_file *file); /* takes NULL */

typedef struct elf_file ElfFile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_free)

/* Takes over `file`, and forgets the sections that were read from it. May return NULL. */
struct elf_file *elf_file_afresh(struct elf_file *file);
/* Keeps what was read, and lets go of the file itself. */
void elf_file_detach(struct elf_file *file);

/* A section that has contents, or NULL. `header` may be NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* The contents of a section of tolerable size, or NULL. Takes NULL. */
Elf_Data *elf_file_data(Elf_Scn *section);
/* In hex, or NULL. Free it with g_free(). */
char *elf_file_build_id(const struct elf_file *file);
char *elf_hex(const void *bytes, size_t size);
bool elf_file_has_lines(const struct elf_file *file);

/*
 * Opens the DWARF sections in `names` ("info", "line"..., then NULL) and no others, since libdw
 * would read and uncompress them all. Once per file. Returns NULL if there is no DWARF, or if
 * those sections would take more than `allowance` bytes of the heap.
 */
Dwarf *elf_file_dwarf(struct elf_file *file, const char *const *names, uint64_t allowance);
