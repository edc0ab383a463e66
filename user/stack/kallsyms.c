#include "stack/kallsyms.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

#define BLOCK_BYTES 8192
#define MAX_LINE_BYTES 1024
/* The kernel gives no sizes, so a function ends at the next one, or here before a gap. */
#define MAX_FUNCTION_BYTES (64 << 10)

/* A run of the file's lines. Those of the kernel proper are in order; those of modules are not. */
struct block {
	uint64_t lowest;
	uint64_t highest;
	void *packed;
	size_t packed_size;
};

struct kallsyms {
	GArray *blocks;
};

struct packer {
	ZSTD_CCtx *context;
	struct block block;
	char text[BLOCK_BYTES + MAX_LINE_BYTES];
	size_t length;
};

static void flush(struct packer *packer, GArray *blocks)
{
	char packed[ZSTD_COMPRESSBOUND(sizeof(packer->text))];
	size_t size = ZSTD_compressCCtx(packer->context, packed, sizeof(packed), packer->text,
					packer->length, 1);

	if (packer->length > 0 && !ZSTD_isError(size)) {
		packer->block.packed = g_memdup2(packed, size);
		packer->block.packed_size = size;
		g_array_append_val(blocks, packer->block);
	}
	packer->block = (struct block){ .lowest = UINT64_MAX };
	packer->length = 0;
}

/* A line reads "ffffffff81000000 T name", then perhaps a tab and a module. */
static void add_line(struct packer *packer, const char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	/* A kernel that hides its addresses shows zeros. __pfx_ is a function's padding. */
	if (!address || strlen(rest) < 4 || !strchr("tTwW", rest[1]) ||
	    g_str_has_prefix(rest + 3, "__pfx_"))
		return;
	packer->block.lowest = MIN(packer->block.lowest, address);
	packer->block.highest = MAX(packer->block.highest, address);
	packer->length = stpcpy(packer->text + packer->length, line) - packer->text;
}

struct kallsyms *kallsyms_read(const char *path)
{
	struct packer packer = { .block.lowest = UINT64_MAX };
	FILE *file = fopen(path, "re");
	struct kallsyms *kallsyms;
	char line[MAX_LINE_BYTES];

	if (!file)
		return NULL;
	kallsyms = g_new0(struct kallsyms, 1);
	kallsyms->blocks = g_array_new(FALSE, FALSE, sizeof(struct block));
	packer.context = ZSTD_createCCtx();
	while (fgets(line, sizeof(line), file)) {
		add_line(&packer, line);
		if (packer.length >= BLOCK_BYTES)
			flush(&packer, kallsyms->blocks);
	}
	flush(&packer, kallsyms->blocks);
	ZSTD_freeCCtx(packer.context);
	fclose(file);
	return kallsyms;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	for (unsigned int i = 0; i < kallsyms->blocks->len; i++)
		g_free(g_array_index(kallsyms->blocks, struct block, i).packed);
	g_array_unref(kallsyms->blocks);
	g_free(kallsyms);
}

/* Improves on `name` and `start`. Of aliases, the kernel lists the one that it prefers first. */
static void search_block(const struct block *block, uint64_t address, char **name, uint64_t *start)
{
	char text[BLOCK_BYTES + MAX_LINE_BYTES], *rest;
	size_t size = ZSTD_decompress(text, sizeof(text) - 1, block->packed, block->packed_size);
	const char *best = NULL;

	text[ZSTD_isError(size) ? 0 : size] = '\0';
	for (char *line = text; *line; line = strchr(rest, '\n') ?: "") {
		uint64_t candidate = strtoull(line, &rest, 16);

		if (rest == line)
			break;
		if (candidate <= address && candidate > *start) {
			*start = candidate;
			best = rest + 3;
		}
	}
	if (best) {
		g_free(*name);
		*name = g_strndup(best, strcspn(best, "\t\n"));
	}
}

char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, uint64_t *start)
{
	char *name = NULL;

	*start = address - MIN(address, MAX_FUNCTION_BYTES);
	for (unsigned int i = 0; i < kallsyms->blocks->len; i++) {
		const struct block *block = &g_array_index(kallsyms->blocks, struct block, i);

		if (block->lowest <= address && block->highest > *start)
			search_block(block, address, &name, start);
	}
	return name;
}
