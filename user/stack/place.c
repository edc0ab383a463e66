#include "stack/place.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <lzma.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "stack/file.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"
/* A sparse file costs its owner nothing, however long it takes to read. */
#define MAX_CHECKSUM_BYTES ((off_t)64 << 30)

/* A debug file to look for. */
struct search {
	const struct place *place;
	const char *build_id; /* it must have this one, or with NULL... */
	uint32_t crc; /* ...this checksum */
	struct elf_file *found;
};

struct place *place_new(int handle, const char *path, char *const *debug_dirs)
{
	struct place *place = g_atomic_rc_box_new0(struct place);

	place->handle = handle < 0 ? -1 : fcntl(handle, F_DUPFD_CLOEXEC, 0);
	place->path = g_strdup(path);
	place->debug_dirs = g_strdupv((char **)debug_dirs);
	return place;
}

struct place *place_ref(struct place *place)
{
	return g_atomic_rc_box_acquire(place);
}

static void place_clear(void *data)
{
	struct place *place = data;

	if (place->handle >= 0)
		close(place->handle);
	g_free(place->path);
	g_strfreev(place->debug_dirs);
}

void place_unref(void *place)
{
	g_atomic_rc_box_release_full(place, place_clear);
}

/* Every process has the same vDSO, so ours will do. Its section headers come last. */
static struct elf_file *open_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	size_t size;

	if (!header)
		return NULL;
	size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	return elf_file_from_memory(g_memdup2(header, size), size);
}

struct elf_file *place_open(const struct place *place)
{
	if (g_str_equal(place->path, "[vdso]"))
		return open_vdso();
	return elf_file_new(file_open_handle(place->handle));
}

static bool has_checksum(int fd, uint32_t wanted)
{
	off_t end = lseek(fd, 0, SEEK_END), offset = 0;
	uint8_t block[1 << 16];
	uint32_t crc = 0;
	ssize_t size;

	if (end > MAX_CHECKSUM_BYTES)
		return false;
	for (; offset < end && (size = pread(fd, block, sizeof(block), offset)) > 0; offset += size)
		crc = lzma_crc32(block, size, crc);
	return crc == wanted;
}

/* Takes over `path`. */
static void try_path(struct search *search, int root, char *path)
{
	g_autoptr(ElfFile) file = search->found ? NULL : elf_file_new(file_open(root, path));
	g_autofree char *build_id = file ? elf_file_build_id(file) : NULL;

	g_free(path);
	/* A debug link may have the name of the stripped file itself. */
	if (!file || (elf_file_section(file, ".gnu_debuglink", NULL) && !elf_file_has_lines(file)))
		return;
	if (search->build_id ? !g_strcmp0(search->build_id, build_id) :
			       has_checksum(file->fd, search->crc))
		search->found = g_steal_pointer(&file);
}

/* `link` is a file's name, or for a supplement a path; it may be NULL. */
static void try_debug_dir(struct search *search, int root, const char *dir, const char *link)
{
	g_autofree char *home = g_path_get_dirname(search->place->path);
	const char *id = search->build_id;

	if (id)
		try_path(search, root,
			 g_strdup_printf("%s/.build-id/%.2s/%s.debug", dir, id, id + 2));
	if (!link)
		return;
	if (g_str_has_prefix(link, SYSTEM_DEBUG_DIR "/"))
		link += strlen(SYSTEM_DEBUG_DIR);
	try_path(search, root, g_build_filename(dir, home, link, NULL));
	try_path(search, root, g_build_filename(dir, link, NULL));
}

static void try_root(struct search *search, int root, const char *link)
{
	g_autofree char *home = g_path_get_dirname(search->place->path);

	try_debug_dir(search, root, SYSTEM_DEBUG_DIR, link);
	if (!link)
		return;
	try_path(search, root, g_build_filename(*link == '/' ? "/" : home, link, NULL));
	try_path(search, root, g_build_filename(home, ".debug", link, NULL));
}

static struct elf_file *find(struct search search, const char *link)
{
	int root;

	for (char **dir = search.place->debug_dirs; dir && *dir; dir++)
		try_debug_dir(&search, AT_FDCWD, *dir, link);
	root = file_proc_handle(search.place->pid, "root");
	if (root >= 0) {
		try_root(&search, root, link);
		close(root);
	}
	try_root(&search, AT_FDCWD, link);
	return search.found;
}

struct elf_file *place_open_debug(const struct place *place, const struct elf_file *file)
{
	g_autofree char *build_id = elf_file_build_id(file);
	struct search search = { .place = place, .build_id = build_id };
	const char *link = NULL;

	if (elf_file_data(elf_file_section(file, ".gnu_debuglink", NULL)))
		link = dwelf_elf_gnu_debuglink(file->elf, &search.crc);
	return find(search, link && !strchr(link, '/') ? link : NULL);
}

/* The section holds a path, its terminator and a build ID. */
struct elf_file *place_open_supplement(const struct place *place, const struct elf_file *debug)
{
	Elf_Data *link = elf_file_data(elf_file_section(debug, ".gnu_debugaltlink", NULL));
	size_t length = link ? strnlen(link->d_buf, link->d_size) + 1 : 0;
	g_autofree char *build_id = NULL;

	if (!link || length >= link->d_size)
		return NULL;
	build_id = elf_hex((char *)link->d_buf + length, link->d_size - length);
	if (!build_id)
		return NULL;
	return find((struct search){ .place = place, .build_id = build_id }, link->d_buf);
}
