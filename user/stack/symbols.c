#include "stack/symbols.h"

#include <malloc.h>

/* A module outlives its last process for a while, since short-lived programs tend to come back. */
#define MAX_IDLE_MODULES 64
#define MAX_IDLE_US (30 * G_TIME_SPAN_SECOND)
#define MAX_MENTIONS 64
#define OWN_MAPPING_BYTES (128 << 10)

struct symbols {
	char **debug_dirs;
	GHashTable *modules; /* a set */
	GQueue idle; /* the modules without users, oldest first */
	struct kernel *kernel;
	GHashTable *mentions;
};

static unsigned int module_hash(const void *module)
{
	return ((const struct module *)module)->id.inode;
}

static gboolean module_equal(const void *a, const void *b)
{
	const struct module *x = a, *y = b;

	return !memcmp(&x->id, &y->id, sizeof(x->id)) && g_str_equal(x->path, y->path);
}

struct symbols *symbols_new(char *const *debug_dirs)
{
	struct symbols *symbols = g_new0(struct symbols, 1);

	/* Otherwise malloc raises this after freeing a large table, and keeps the next one. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
	symbols->debug_dirs = g_strdupv((char **)debug_dirs);
	symbols->modules =
		g_hash_table_new_full(module_hash, module_equal, (GDestroyNotify)module_free, NULL);
	symbols->mentions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	kernel_free(symbols->kernel);
	g_queue_clear(&symbols->idle);
	g_hash_table_unref(symbols->modules);
	g_hash_table_unref(symbols->mentions);
	g_strfreev(symbols->debug_dirs);
	g_free(symbols);
}

struct module *symbols_acquire(struct symbols *symbols, const struct region *region)
{
	struct module key = { .id = region->id, .path = region->path };
	struct module *module = g_hash_table_lookup(symbols->modules, &key);

	if (!module) {
		module = module_new(region);
		g_hash_table_add(symbols->modules, module);
	}
	if (module->users++ == 0) {
		g_queue_remove(&symbols->idle, module);
		module_open(module, region, symbols->debug_dirs);
	}
	return module;
}

void symbols_release(struct symbols *symbols, struct module *module)
{
	int64_t now_us = g_get_monotonic_time();

	if (--module->users > 0)
		return;
	module_close(module);
	module->idle_since_us = now_us;
	g_queue_push_tail(&symbols->idle, module);

	while ((module = g_queue_peek_head(&symbols->idle)) &&
	       (symbols->idle.length > MAX_IDLE_MODULES ||
		now_us - module->idle_since_us > MAX_IDLE_US))
		g_hash_table_remove(symbols->modules, g_queue_pop_head(&symbols->idle));
}

struct kernel *symbols_kernel(struct symbols *symbols)
{
	if (!symbols->kernel)
		symbols->kernel = kernel_new("/proc/kallsyms");
	return symbols->kernel;
}

bool symbols_first_mention(struct symbols *symbols, const char *text)
{
	return g_hash_table_size(symbols->mentions) < MAX_MENTIONS &&
	       g_hash_table_add(symbols->mentions, g_strdup(text));
}
