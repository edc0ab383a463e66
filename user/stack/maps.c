#include "stack/maps.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/procfs.h"
#include "stack/ranges.h"

#define DELETED " (deleted)"

/* Takes over `handle`. Devices are not compared: overlayfs and btrfs show another in each place. */
static bool adopt(struct region *region, int handle, uint64_t inode)
{
	struct file_id id;

	if (handle < 0)
		return false;
	if (file_identify(handle, &id) || (inode && id.inode != inode)) {
		close(handle);
		return false;
	}
	region->handle = handle;
	region->id = id;
	return true;
}

/* map_files takes CAP_SYS_ADMIN. The other ways lead to a file that may have been replaced. */
static void find_file(struct region *region, pid_t tid, uint64_t inode)
{
	char name[64];
	int root;

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, region->start, region->end);
	if (adopt(region, file_proc_handle(tid, name), 0) ||
	    adopt(region, file_proc_handle(tid, "exe"), inode))
		return;
	root = file_proc_handle(tid, "root");
	if (root < 0)
		return;
	if (!adopt(region, file_cached_handle(root, region->path), inode))
		adopt(region, file_cached_handle(AT_FDCWD, region->path), inode);
	close(root);
}

static void add_region(struct maps *maps, pid_t tid, const struct procfs_mapping *mapping)
{
	struct region region = { mapping->start, mapping->end, mapping->offset, .handle = -ENOENT,
				 .id.inode = mapping->inode };
	char *name = mapping->name;

	if (g_str_has_suffix(name, DELETED))
		name[strlen(name) - strlen(DELETED)] = '\0';
	if (*name == '/' || g_str_equal(name, "[vdso]"))
		region.path = g_strdup(name);
	if (*name == '/')
		find_file(&region, tid, mapping->inode);
	g_array_append_val(maps->regions, region);
}

static void read_regions(struct maps *maps, pid_t tid)
{
	g_autofree char *text = procfs_read(tid, "maps", NULL);
	struct procfs_mapping mapping;

	for (char *rest = text; procfs_next_mapping(&rest, &mapping);) {
		ranges_add(maps->bounds, mapping.start, mapping.end, 0);
		if (mapping.executable)
			add_region(maps, tid, &mapping);
	}
}

static void read_auxv(struct maps *maps, pid_t tid)
{
	size_t size;
	char *bytes = procfs_read(tid, "auxv", &size);
	const Elf64_auxv_t *vector;

	if (!bytes)
		return;
	maps->auxv = g_bytes_new_take(g_realloc(bytes, size), size);
	vector = g_bytes_get_data(maps->auxv, NULL);
	for (size_t i = 0; i < size / sizeof(*vector); i++)
		if (vector[i].a_type == AT_ENTRY)
			maps->entry = vector[i].a_un.a_val;
}

static void clear_region(void *data)
{
	struct region *region = data;

	if (region->handle >= 0)
		close(region->handle);
	g_free(region->path);
}

struct maps *maps_read(pid_t tid)
{
	struct maps *maps = g_new0(struct maps, 1);

	maps->regions = g_array_new(FALSE, FALSE, sizeof(struct region));
	maps->bounds = ranges_new();
	g_array_set_clear_func(maps->regions, clear_region);
	/* In this order, an exit or exec that cut the regions short shows in the auxv. */
	read_regions(maps, tid);
	read_auxv(maps, tid);
	if (maps->regions->len > 0 && maps->auxv && g_bytes_get_size(maps->auxv) > 0)
		return maps;
	maps_free(maps);
	return NULL;
}

void maps_free(struct maps *maps)
{
	g_array_unref(maps->regions);
	g_array_unref(maps->bounds);
	g_bytes_unref(maps->auxv);
	g_free(maps);
}
