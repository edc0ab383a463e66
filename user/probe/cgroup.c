#include "probe/cgroup.h"

#include <glib.h>
#include <unistd.h>

#include "base/procfs.h"

#define CONTAINER_ID_LENGTH 64

struct mount {
	char *root; /* the cgroup that is mounted */
	char *directory;
	char *controllers;
};

static bool has_controller(const char *controllers, const char *hierarchy)
{
	g_auto(GStrv) names = g_strsplit(controllers, ",", 0);

	if (!*hierarchy)
		return !*controllers;
	return g_strv_contains((const char *const *)names, hierarchy);
}

/* The first path for which `test` holds, in `hierarchy` or, if that is NULL, in any. */
static char *find_path(const char *membership, const char *hierarchy,
		       bool (*test)(const char *path, const void *arg), const void *arg)
{
	g_auto(GStrv) lines = g_strsplit(membership, "\n", 0);

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);

		if (g_strv_length(fields) == 3 &&
		    (!hierarchy || has_controller(fields[1], hierarchy)) &&
		    (!test || test(fields[2], arg)))
			return g_strdup(fields[2]);
	}
	return NULL;
}

char *cgroup_path(const char *membership, const char *hierarchy)
{
	return find_path(membership, hierarchy, NULL, NULL);
}

bool cgroup_any_path(const char *membership, bool (*test)(const char *path, const void *arg),
		     const void *arg)
{
	g_autofree char *path = find_path(membership, NULL, test, arg);

	return path;
}

/* What follows `ancestor` in `path`, or NULL if that lies elsewhere. */
static const char *below(const char *path, const char *ancestor)
{
	size_t length = g_str_equal(ancestor, "/") ? 0 : strlen(ancestor);

	/* A cgroup outside our cgroup namespace shows as "/../name". */
	if (g_str_has_prefix(path, "/../") && !g_str_has_prefix(ancestor, "/.."))
		return NULL;
	if (strncmp(path, ancestor, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return path + length;
}

bool cgroup_within(const char *path, const char *ancestor)
{
	return below(path, ancestor);
}

/*
 * Runtimes name a cgroup ID, RUNTIME-ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID. CRI-O and Podman
 * name the cgroup of conmon, which stays outside the container, after it too.
 */
static const char *container_in_name(const char *name)
{
	size_t length = strlen(name) - (g_str_has_suffix(name, ".scope") ? strlen(".scope") : 0);
	const char *id;

	if (length < CONTAINER_ID_LENGTH || strstr(name, "conmon-"))
		return NULL;
	id = name + length - CONTAINER_ID_LENGTH;
	if (id > name && id[-1] != '-' && id[-1] != ':')
		return NULL;
	return strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH ? id : NULL;
}

char *cgroup_container(const char *membership)
{
	g_auto(GStrv) names = g_strsplit_set(membership, "/\n", 0);

	for (unsigned int i = g_strv_length(names); i > 0; i--) {
		const char *id = container_in_name(names[i - 1]);

		if (id)
			return g_strndup(id, CONTAINER_ID_LENGTH);
	}
	return NULL;
}

static void mount_clear(void *data)
{
	struct mount *mount = data;

	g_free(mount->root);
	g_free(mount->directory);
	g_free(mount->controllers);
}

/* "ID PARENT DEVICE ROOT DIRECTORY OPTIONS... - TYPE SOURCE rw,CONTROLLERS" */
static void add_mount(GArray *mounts, const char *line)
{
	bool unified = strstr(line, " - cgroup2 ");
	g_auto(GStrv) fields = NULL;
	const char *controllers;
	struct mount mount;

	if (!unified && !strstr(line, " - cgroup "))
		return;
	fields = g_strsplit(line, " ", 0);
	controllers = strchr(strrchr(line, ' '), ',');
	if (g_strv_length(fields) < 5 || (!unified && !controllers))
		return;
	mount.root = g_strcompress(fields[3]);
	mount.directory = g_strcompress(fields[4]);
	mount.controllers = g_strdup(unified ? CGROUP_UNIFIED : controllers + 1);
	g_array_append_val(mounts, mount);
}

static GArray *read_mounts(void)
{
	g_autofree char *text = procfs_read(getpid(), "mountinfo", NULL);
	g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", 0);
	GArray *mounts = g_array_new(FALSE, FALSE, sizeof(struct mount));

	g_array_set_clear_func(mounts, mount_clear);
	for (char **line = lines; *line; line++)
		add_mount(mounts, *line);
	return mounts;
}

char *cgroup_directory(const char *hierarchy, const char *path)
{
	g_autoptr(GArray) mounts = read_mounts();

	/* Later mounts cover earlier ones. */
	for (unsigned int i = mounts->len; i > 0; i--) {
		const struct mount *mount = &g_array_index(mounts, struct mount, i - 1);
		const char *rest = below(path, mount->root);

		if (rest && has_controller(mount->controllers, hierarchy))
			return g_build_filename(mount->directory, rest, NULL);
	}
	return NULL;
}

/* Mount options mix controllers with flags; our own membership lists only the former. */
static char *hierarchy_of(const struct mount *mount)
{
	g_autofree char *membership = procfs_read(getpid(), "cgroup", NULL);
	g_auto(GStrv) options = g_strsplit(mount->controllers, ",", 0);

	for (char **option = options; membership && *option; option++) {
		g_autofree char *path = cgroup_path(membership, *option);

		if (path)
			return g_strdup(*option);
	}
	return g_strdup(CGROUP_UNIFIED);
}

char *cgroup_of_directory(const char *directory, char **hierarchy)
{
	g_autoptr(GArray) mounts = read_mounts();

	for (unsigned int i = mounts->len; i > 0; i--) {
		const struct mount *mount = &g_array_index(mounts, struct mount, i - 1);
		const char *rest = below(directory, mount->directory);

		if (rest) {
			*hierarchy = hierarchy_of(mount);
			return g_build_filename(mount->root, rest, NULL);
		}
	}
	return NULL;
}

char *cgroup_read(const char *hierarchy, const char *path, const char *file)
{
	g_autofree char *directory = cgroup_directory(hierarchy, path);
	g_autofree char *name = directory ? g_build_filename(directory, file, NULL) : NULL;
	char *text = NULL;

	if (name)
		g_file_get_contents(name, &text, NULL, NULL);
	return text;
}
