#include "stack/symtab.h"

/* How many symbols may start within a function, or share its address, and not hide it. */
#define MAX_OVERLAP 32

struct entry {
	uint64_t address;
	uint32_t size;
	uint32_t name : 30; /* an offset in `names` */
	uint32_t is_code : 1;
	uint32_t is_local : 1;
};

struct symtab {
	GArray *entries; /* by address */
	char *names;
	GArray *hashes; /* parallel to `entries`; made on first use */
};

static struct entry *entry_at(const struct symtab *symtab, size_t index)
{
	return &g_array_index(symtab->entries, struct entry, index);
}

void symtab_free(struct symtab *symtab)
{
	if (!symtab)
		return;
	g_array_unref(symtab->entries);
	g_clear_pointer(&symtab->hashes, g_array_unref);
	g_free(symtab->names);
	g_free(symtab);
}

static int by_address(const void *a, const void *b)
{
	const struct entry *x = a, *y = b;

	return (x->address > y->address) - (x->address < y->address);
}

static struct symtab *sort_or_free(struct symtab *symtab)
{
	if (symtab->entries->len == 0) {
		symtab_free(symtab);
		return NULL;
	}
	g_array_sort(symtab->entries, by_address);
	return symtab;
}

static void add_elf_symbol(struct symtab *symtab, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	const char *name = symtab->names + symbol->st_name;
	struct entry entry = {
		.address = symbol->st_value,
		.size = MIN(symbol->st_size, UINT32_MAX),
		.name = symbol->st_name,
		.is_code = type != STT_OBJECT,
		.is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL,
	};

	/* On arm64, "$x" and "$d" mark where code and data begin. */
	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !*name || *name == '$')
		return;
	if (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT || type == STT_NOTYPE)
		g_array_append_val(symtab->entries, entry);
}

struct symtab *symtab_from_elf(const struct elf_file *file, unsigned int section_type)
{
	Elf_Scn *section = NULL;
	Elf_Data *symbols, *names;
	struct symtab *symtab;
	GElf_Shdr header = { 0 };
	GElf_Sym symbol;

	while ((section = elf_nextscn(file->elf, section)))
		if (gelf_getshdr(section, &header) && header.sh_type == section_type)
			break;
	symbols = elf_file_data(section);
	names = symbols ? elf_file_data(elf_getscn(file->elf, header.sh_link)) : NULL;
	if (!names)
		return NULL;

	symtab = g_new0(struct symtab, 1);
	symtab->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	symtab->names = g_memdup2(names->d_buf, names->d_size);
	symtab->names[names->d_size - 1] = '\0';
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
		if (symbol.st_name < names->d_size)
			add_elf_symbol(symtab, &symbol);
	return sort_or_free(symtab);
}

static bool describe(const struct symtab *symtab, const struct entry *entry, struct symbol *found)
{
	if (entry)
		*found =
			(struct symbol){ symtab->names + entry->name, entry->address, entry->size };
	return entry;
}

/* Lower for the name that a programmer would have written: nanosleep, not __GI___nanosleep. */
static uint64_t obscurity(const struct symtab *symtab, const struct entry *entry)
{
	const char *name = symtab->names + entry->name;

	return (uint64_t)(entry->size == 0) << 63 | strspn(name, "_") << 32 |
	       (uint64_t)entry->is_local << 31 | strcspn(name, "@");
}

static size_t count_up_to(const struct symtab *symtab, uint64_t address)
{
	size_t low = 0, high = symtab->entries->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (entry_at(symtab, middle)->address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool symtab_at(const struct symtab *symtab, uint64_t address, struct symbol *found)
{
	size_t end = symtab ? count_up_to(symtab, address) : 0;
	const struct entry *best = NULL;

	for (size_t i = end; i > 0 && end - i < MAX_OVERLAP; i--) {
		const struct entry *entry = entry_at(symtab, i - 1);

		if (best && best->size && entry->address != best->address)
			break;
		if (entry->is_code && address - entry->address < MAX(entry->size, 1) &&
		    (!best || obscurity(symtab, entry) < obscurity(symtab, best)))
			best = entry;
	}
	return describe(symtab, best, found);
}

GArray *symtab_hashes(struct symtab *symtab)
{
	if (symtab->hashes)
		return symtab->hashes;
	symtab->hashes = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), symtab->entries->len);
	for (size_t i = 0; i < symtab->entries->len; i++) {
		uint32_t hash = g_str_hash(symtab->names + entry_at(symtab, i)->name);

		g_array_append_val(symtab->hashes, hash);
	}
	return symtab->hashes;
}

bool symtab_find(struct symtab *symtab, const char *name, struct symbol *found)
{
	const GArray *hashes = symtab ? symtab_hashes(symtab) : NULL;
	const struct entry *best = NULL;
	uint32_t hash = g_str_hash(name);

	for (size_t i = 0; hashes && i < hashes->len && (!best || best->is_local); i++)
		if (g_array_index(hashes, uint32_t, i) == hash &&
		    g_str_equal(symtab->names + entry_at(symtab, i)->name, name))
			best = entry_at(symtab, i);
	return describe(symtab, best, found);
}
