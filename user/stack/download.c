#include "stack/download.h"

#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <stdlib.h>

#include "base/diag.h"

/* libdebuginfod brings in curl and TLS, so it is loaded only for those who ask for it. */
static void *load_library(void *unused)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);

	if (!library)
		diag("DEBUGINFOD_URLS is set, but libdebuginfod is missing. Install libdebuginfod1.");
	return library;
}

bool download_is_enabled(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && *urls;
}

int download_debug_file(const char *build_id)
{
	static GOnce loading = G_ONCE_INIT;
	int (*find)(void *client, const char *build_id, int size, char **path);
	void (*end)(void *client);
	void *(*begin)(void);
	void *library, *client;
	int fd;

	if (!build_id || !download_is_enabled())
		return -ENOENT;
	library = g_once(&loading, load_library, NULL);
	if (!library)
		return -ELIBACC;
	begin = dlsym(library, "debuginfod_begin");
	find = dlsym(library, "debuginfod_find_debuginfo");
	end = dlsym(library, "debuginfod_end");

	client = begin();
	if (!client)
		return -ENOMEM;
	fd = find(client, build_id, 0, NULL); /* a size of 0 means hex */
	end(client);
	return fd;
}
