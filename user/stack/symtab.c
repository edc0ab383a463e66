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
	GHashTable *asked; /* entry or NULL by name: every process is asked for the same few */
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
	g_hash_table_unref(symtab->asked);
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

struct symtab *symtab_from_elf(const struct elf_file *file, const char *section)
{
	GElf_Shdr header;
	Elf_Data *symbols = elf_file_data(elf_file_section(file, section, &header));
	Elf_Data *names = symbols ? elf_file_data(elf_getscn(file->elf, header.sh_link)) : NULL;
	struct symtab *symtab;
	GElf_Sym symbol;

	if (!names)
		return NULL;

	symtab = g_new0(struct symtab, 1);
	symtab->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	symtab->asked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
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

static const struct entry *scan(const struct symtab *symtab, const char *name)
{
	const struct entry *best = NULL;

	for (size_t i = 0; i < symtab->entries->len && (!best || best->is_local); i++)
		if (!strcmp(symtab->names + entry_at(symtab, i)->name, name))
			best = entry_at(symtab, i);
	return best;
}

bool symtab_find(struct symtab *symtab, const char *name, struct symbol *found)
{
	void *entry;

	if (!symtab)
		return false;
	if (!g_hash_table_lookup_extended(symtab->asked, name, NULL, &entry)) {
		entry = (void *)scan(symtab, name);
		g_hash_table_insert(symtab->asked, g_strdup(name), entry);
	}
	return describe(symtab, entry, found);
}

bool symtab_has_prefix(const struct symtab *symtab, const char *prefix)
{
	size_t length = strlen(prefix);

	for (size_t i = 0; symtab && i < symtab->entries->len; i++) {
		const char *name = symtab->names + entry_at(symtab, i)->name;

		if (*name == *prefix && !strncmp(name, prefix, length))
			return true;
	}
	return false;
}
