#include "real.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>

#define DEFINE_REAL(name) void *_Atomic real_##name;
LIBC_FUNCTIONS(DEFINE_REAL)

struct nth_library {
	unsigned int skip;
	char path[PATH_MAX];
};

static int copy_path(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct nth_library *nth = arg;

	if (nth->skip--)
		return 0;
	snprintf(nth->path, sizeof(nth->path), "%s", info->dlpi_name);
	return 1;
}

static bool is_ours(void *function)
{
	Dl_info theirs, ours;

	return dladdr(function, &theirs) && dladdr(is_ours, &ours) &&
	       theirs.dli_fbase == ours.dli_fbase;
}

/*
 * A library opened with RTLD_LOCAL has its calls bound to the agent, yet is hidden from RTLD_NEXT.
 * The handle is kept, so that the address stays good. dlopen() must not be called while
 * dl_iterate_phdr() holds its lock.
 */
static __attribute__((noinline)) void *find_in_local_scopes(const char *name)
{
	for (unsigned int i = 1;; i++) {
		struct nth_library nth = { .skip = i };
		void *library, *function;

		if (!dl_iterate_phdr(copy_path, &nth))
			return NULL;
		library = dlopen(nth.path, RTLD_LAZY | RTLD_NOLOAD);
		if (!library)
			continue;
		function = dlsym(library, name);
		if (function && !is_ours(function))
			return function;
		dlclose(library);
	}
}

void *real_find(const char *name)
{
	int saved_errno = errno;
	void *function = dlsym(RTLD_NEXT, name);

	if (!function) {
		function = find_in_local_scopes(name);
		dlerror();
	}
	errno = saved_errno;
	return function;
}

static long missing(void)
{
	errno = ENOSYS;
	return -1;
}

void *real_resolve(void *_Atomic *cache, const char *name)
{
	void *function = real_find(name);

	*cache = function;
	return function ? function : (void *)missing;
}

/* These get called from signal handlers and vfork children, where dlsym() is not safe. */
static __attribute__((constructor)) void resolve_libc(void)
{
#define RESOLVE_REAL(name) real_get(&real_##name, #name);
	LIBC_FUNCTIONS(RESOLVE_REAL)
}
