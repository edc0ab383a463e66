/* A table of symbols, searched by address or by name. */
#pragma once

#include "stack/elf_file.h"

struct symbol {
	const char *name; /* as the table spells it, and lent by it */
	uint64_t address;
	uint64_t size;
};

struct symtab;

/* The defined symbols of the file's .symtab or .dynsym section, or NULL if it has none. */
struct symtab *symtab_from_elf(const struct elf_file *file, const char *section);
void symtab_free(struct symtab *symtab); /* takes NULL */

/*
 * The function that covers `address`, by the most public of its names. One of unknown size covers
 * its first byte only. All searches take NULL for an empty table.
 */
bool symtab_at(const struct symtab *symtab, uint64_t address, struct symbol *found);
bool symtab_find(struct symtab *symtab, const char *name, struct symbol *found);
bool symtab_has_prefix(const struct symtab *symtab, const char *prefix);
