#include "stack/v8/sites.h"

#include <string.h>

enum {
	MAX_SITES = 512,
	/*
	 * A site changes its meaning only if a full collection frees its code, and code for a
	 * function at the same address then has a call at the same address. That takes longer.
	 */
	LIFETIME_US = 100 * 1000,
};

struct entry {
	struct v8_site site;
	unsigned int count;
	struct frame frames[];
};

struct v8_sites {
	GHashTable *entries;
	int64_t emptied_us;
};

static unsigned int site_hash(const void *key)
{
	const struct v8_site *site = key;

	return site->pc ^ site->shared ^ site->bytecode_offset >> 32;
}

static gboolean site_equal(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct v8_site));
}

static void entry_free(void *data)
{
	struct entry *entry = data;

	for (unsigned int i = 0; i < entry->count; i++)
		frame_clear(&entry->frames[i]);
	g_free(entry);
}

struct v8_sites *v8_sites_new(void)
{
	struct v8_sites *sites = g_new0(struct v8_sites, 1);

	sites->entries = g_hash_table_new_full(site_hash, site_equal, entry_free, NULL);
	return sites;
}

void v8_sites_free(struct v8_sites *sites)
{
	g_hash_table_unref(sites->entries);
	g_free(sites);
}

void v8_sites_expire(struct v8_sites *sites, int64_t now_us)
{
	if (now_us - sites->emptied_us < LIFETIME_US)
		return;
	g_hash_table_remove_all(sites->entries);
	sites->emptied_us = now_us;
}

void v8_sites_add(struct v8_sites *sites, const struct v8_site *site, const struct stack *stack,
		  unsigned int first)
{
	unsigned int count = stack->depth - first;
	struct entry *entry;

	if (g_hash_table_size(sites->entries) >= MAX_SITES)
		return;
	entry = g_malloc(sizeof(*entry) + count * sizeof(struct frame));
	entry->site = *site;
	entry->count = count;
	for (unsigned int i = 0; i < count; i++)
		entry->frames[i] = frame_copy(&stack->frames[first + i]);
	g_hash_table_add(sites->entries, entry);
}

bool v8_sites_push(const struct v8_sites *sites, const struct v8_site *site, struct stack *stack)
{
	const struct entry *entry = g_hash_table_lookup(sites->entries, site);

	for (unsigned int i = 0; entry && i < entry->count; i++)
		stack_push(stack, frame_copy(&entry->frames[i]));
	return entry;
}
