#include "launch/preload.h"

#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "base/diag.h"

#define AGENT "libloopwatch.so"

/* Relative to the program, so that a build tree and an installed one can both be moved. */
static char *find_agent_dir(void)
{
	static const char *const places[] = { ".", "../lib" };
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *program_dir = g_path_get_dirname(program ? program : "/usr/bin/");

	for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
		g_autofree char *dir = g_canonicalize_filename(places[i], program_dir);
		g_autofree char *path = g_build_filename(dir, AGENT, NULL);

		if (access(path, R_OK) == 0)
			return g_steal_pointer(&dir);
	}
	diag("cannot find " AGENT " in %s or its ../lib. Run make, or install again.", program_dir);
	return NULL;
}

/* At the end, because a sanitizer's runtime insists on being the first library. */
static char **append(char **environment, const char *variable, const char *item)
{
	const char *old = g_environ_getenv(environment, variable);
	g_autofree char *list = old && *old ? g_strjoin(":", old, item, NULL) : g_strdup(item);

	return g_environ_setenv(environment, variable, list, TRUE);
}

int preload_environment(const char *adapter, const char *spares, char ***out)
{
	g_autofree char *dir = find_agent_dir();
	g_autofree char *path = NULL;
	char **environment;

	if (!dir)
		return -ENOENT;
	if (strchr(dir, ':'))
		return diag_error(
			-EINVAL,
			"cannot preload from %s: the path has a colon. Install it elsewhere.", dir);
	environment = g_get_environ();
	/* LD_PRELOAD is split at spaces, and the search path is not. */
	if (strchr(dir, ' '))
		environment = append(environment, "LD_LIBRARY_PATH", dir);
	else
		path = g_build_filename(dir, AGENT, NULL);
	environment = append(environment, "LD_PRELOAD", path ? path : AGENT);
	if (adapter)
		environment = g_environ_setenv(environment, "LOOPWATCH_SHED", adapter, TRUE);
	if (spares)
		environment = g_environ_setenv(environment, "LOOPWATCH_SPARES", spares, TRUE);
	*out = environment;
	return 0;
}
