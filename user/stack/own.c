#include "stack/own.h"

#include <string.h>

#include "stack/prefix.h"

/* A shorter name would be found in the names of unrelated libraries. */
#define MIN_STEM_LENGTH 4

/* clang-format off */
/* How the names of shared libraries begin, wherever they are installed. */
static const char *const foundation_files[] = {
	"ld-linux", "ld-musl", "ld-2.", "libc.", "libc-2.", "libm.", "libm-2.", "libdl.", "librt.",
	"libpthread", "libresolv", "libnss_", "libgcc_s.", "libstdc++.", "libc++", "libstd-",
	"libasan.", "libtsan.", "libubsan.", "libjemalloc.", "libtcmalloc", "libmimalloc",
	"libevent-2.", "libevent_core", "libevent_extra", "libevent_openssl", "libevent_pthreads",
	"libev.", "libuv.", "liburing.", "libglib-2",
	"libssl.", "libcrypto.", "libz.", "libloopwatch.", NULL
};

static const char *const library_dirs[] = {
	"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/local/lib/", "/usr/local/lib64/", NULL
};

/* Where a language's package manager puts native extensions. */
static const char *const package_dirs[] = {
	"/site-packages/", "/dist-packages/", "/lib-dynload/", "/node_modules/", NULL
};

/* Parts of the paths of libraries' sources. */
static const char *const library_sources[] = {
	"/usr/include/", "/usr/local/include/", "/include/c++/", "/lib/gcc/", "/lib/clang/",
	"/sysdeps/", "/include/asio/", "/include/boost/",
	"/rustc/", "/usr/src/rustc-", "/rust/deps/", "/rustlib/", "cargo/registry/", "cargo/git/",
	"/usr/lib/go", "/usr/share/go", "/go/src/runtime/", "/usr/local/go/", "/pkg/mod/",
	"internal/bytealg/", NULL
};

/* How the names of libraries' functions begin. */
static const char *const library_prefixes[] = {
	/* C and C++ */
	"__libc_", "__cxa_", "_Unwind_", "__interceptor_", "__asan", "__tsan", "__sanitizer", "je_",
	"std::", "__gnu_cxx::", "__cxxabiv1::", "operator new", "operator delete",
	/* Loop libraries */
	"aeApi", "__io_uring_", "_io_uring_", "asio::", "boost::",
	/* Go */
	"runtime.", "runtime/", "internal/", "vendor/", "syscall.", "sync.", "sync/", "time.", "os.",
	"os/", "io.", "io/", "bufio.", "net.", "net/", "crypto/", "encoding/", "compress/", "regexp.",
	"regexp/", "sort.", "bytes.", "strings.", "strconv.", "fmt.", "reflect.", "math.", "math/",
	"archive/", "container/", "context.", "database/", "hash/", "html.", "html/", "image.",
	"image/", "log.", "log/", "maps.", "mime.", "mime/", "path.", "path/", "slices.", "text/",
	"unicode.", "unicode/", NULL
};

static const char *const libevent_prefixes[] = {
	"event_base_", "event_process_active", "evbuffer_", "bufferevent_", "evhttp_", "evutil_",
	"evdns_", "evmap_", "evthread_", NULL
};

static const char *const rust_prefixes[] = {
	"core::", "alloc::", "hashbrown::", "__rust", "__rdl_", "tokio::", "tokio_util::", "mio::",
	"futures::", "futures_core::", "futures_util::", "futures_executor::", "parking_lot::",
	"parking_lot_core::", NULL
};

/* Whole names, where a prefix would also match what applications call their callbacks. */
static const char *const library_functions[] = {
	"_start", "malloc", "calloc", "realloc", "free",
	"event_dispatch", "event_persist_closure", "event_signal_closure",
	"event_once_cb", "epoll_dispatch", "listener_read_cb",
	"ev_run", "ev_invoke_pending", "ev_invoke", "ev_sleep", "epoll_poll",
	"aeMain", "aeProcessEvents", "aeWait", "processTimeEvents", NULL
};
/* clang-format on */

static bool contains_any(const char *text, const char *const *parts)
{
	for (; *parts; parts++)
		if (strstr(text, *parts))
			return true;
	return false;
}

static const char *file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool own_is_foundation(const char *path)
{
	const char *name = file_name(path);

	return g_str_equal(path, "[vdso]") ||
	       (strstr(name, ".so") && prefix_skip(name, foundation_files));
}

/* As nginx/modules/x.so is after nginx, and redis/modules/x.so after redis-server. */
static bool is_named_after(const char *path, const char *program)
{
	const char *name = file_name(program);
	g_autofree char *stem = g_strndup(name, strcspn(name, "-_.0123456789"));
	g_autofree char *directory = g_strconcat("/", stem, NULL);
	g_autofree char *library = g_strconcat("/lib", stem, NULL);

	return strlen(stem) >= MIN_STEM_LENGTH &&
	       (strstr(path, directory) || strstr(path, library));
}

bool own_module(const char *path, const char *program)
{
	const char *below = prefix_skip(path, library_dirs);

	if (own_is_foundation(path))
		return false;
	if (g_str_equal(path, program))
		return true;
	if (contains_any(path, package_dirs))
		return false;
	return !below || is_named_after(below - 1, program);
}

/*
 * Rust names a trait's method "<Type as Trait>::method". It is the type's, unless that is a
 * primitive or a parameter, which has no path.
 */
static const char *implementer(const char *function)
{
	static const char *const qualifiers[] = { "<", "&", "*", "mut ", "const ", "dyn ", NULL };
	const char *trait, *rest;

	if (*function != '<')
		return function;
	while ((rest = prefix_skip(function, qualifiers)))
		function = rest;
	trait = strstr(function, " as ");
	return trait && !memchr(function, ':', trait - function) ? trait + strlen(" as ") :
								   function;
}

struct linked own_find_linked(struct symtab *symtab)
{
	struct symbol libc;

	return (struct linked){
		.libuv = symtab_has_prefix(symtab, "uv_loop_init"),
		.libevent = symtab_has_prefix(symtab, "event_base_loop"),
		.rust = symtab_has_prefix(symtab, "_ZN4core9panicking") ||
			symtab_has_prefix(symtab, "_RNv"),
		/* libc comes last on a linker's command line, and this is first taken from it. */
		.libc_start = symtab_find(symtab, "__libc_start_main", &libc) ? libc.address : 0,
	};
}

static bool is_library_function(const char *function, const struct linked *linked)
{
	return prefix_skip(function, library_prefixes) ||
	       g_strv_contains(library_functions, function) ||
	       (linked->libc_start && g_str_has_prefix(function, "__")) ||
	       (linked->libuv && g_str_has_prefix(function, "uv_")) ||
	       (linked->libevent && prefix_skip(function, libevent_prefixes)) ||
	       (linked->rust && prefix_skip(function, rust_prefixes));
}

/* `go build -trimpath` leaves only its version to mark a downloaded module. */
static bool is_library_source(const char *file)
{
	return contains_any(file, library_sources) ||
	       (g_str_has_suffix(file, ".go") && strstr(file, "@v"));
}

bool own_function(const struct frame *frame, const struct linked *linked)
{
	if (linked->libc_start && frame->offset >= linked->libc_start)
		return false;
	if (frame->file && is_library_source(frame->file))
		return false;
	return !frame->function || !is_library_function(implementer(frame->function), linked);
}

bool own_under(char *const *roots, const char *path)
{
	for (; path && *roots; roots++) {
		size_t length = strlen(*roots);

		while (length > 0 && (*roots)[length - 1] == '/')
			length--;
		if (!strncmp(path, *roots, length) && strchr("/", path[length]))
			return true;
	}
	return false;
}
