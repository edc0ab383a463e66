#include "output/json/stacks.h"

#include <string.h>
#include <xxhash.h>

#include "stall/record.h"

/* A new cache is begun when its texts and frames take this much. */
#define CACHE_BYTES (24 << 20)
/* Room for what is usually left of a stall. */
#define CUT_LINE_BYTES ((size_t)500)

struct cached {
	const char *text;
	size_t length;
	struct stack *stack;
};

struct stacks {
	GHashTable *cache; /* of struct cached */
	size_t cache_bytes;
	struct parser *parser;
};

static unsigned int cached_hash(const void *data)
{
	const struct cached *cached = data;

	return XXH3_64bits(cached->text, cached->length);
}

static gboolean cached_equal(const void *x, const void *y)
{
	const struct cached *a = x, *b = y;

	return a->length == b->length && !memcmp(a->text, b->text, a->length);
}

static void cached_free(void *data)
{
	struct cached *cached = data;

	g_free((char *)cached->text);
	stack_unref(cached->stack);
	g_free(cached);
}

static GHashTable *cache_new(void)
{
	return g_hash_table_new_full(cached_hash, cached_equal, cached_free, NULL);
}

struct stacks *stacks_new(void)
{
	struct stacks *stacks = g_new0(struct stacks, 1);

	stacks->cache = cache_new();
	stacks->parser = parser_new();
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	g_hash_table_unref(stacks->cache);
	parser_free(stacks->parser);
	g_free(stacks);
}

static struct frame read_frame(struct field in)
{
	return (struct frame){
		.function = frame_string(as_string(field(in, "function"))),
		.module = frame_string(as_string(field(in, "module"))),
		.build_id = frame_string(as_string(field(in, "build_id"))),
		.file = frame_string(as_string(field(in, "file"))),
		.offset = as_u64(field(in, "offset")),
		.entry = as_u64(field(in, "entry")),
		.line = as_u32(field(in, "line")),
		.lang = as_name(field(in, "lang"), lang_names, LANG_COUNT, LANG_NATIVE),
		.inlined = as_bool(field(in, "inlined")),
	};
}

struct stack *read_frames(const struct value *value, const char **bad_key)
{
	struct stack *stack = stack_new();
	const struct value *at = value->kind == VALUE_ARRAY ? value + 1 : value;

	for (; at < value_end(value); at = value_end(at))
		stack_push(stack, read_frame((struct field){ at, bad_key }));
	return stack;
}

static struct stack *parse_stack(struct stacks *stacks, const char *text, size_t length)
{
	const struct value *value = parser_parse(stacks->parser, text, length);
	const char *bad_key = NULL;
	struct stack *stack;

	if (!value)
		return NULL;
	stack = read_frames(value, &bad_key);
	if (bad_key)
		g_clear_pointer(&stack, stack_unref);
	return stack;
}

/* NULL unless the text is a whole, valid stack. */
static const struct cached *look_up(struct stacks *stacks, const char *text, size_t length)
{
	struct cached key = { text, length, NULL };
	struct cached *cached = g_hash_table_lookup(stacks->cache, &key);

	if (cached)
		return cached;
	key.stack = parse_stack(stacks, text, length);
	if (!key.stack)
		return NULL;
	key.text = g_memdup2(text, length);
	cached = g_memdup2(&key, sizeof(key));
	g_hash_table_add(stacks->cache, cached);
	stacks->cache_bytes += length + MAX(key.stack->depth, 16) * sizeof(struct frame);
	return cached;
}

/* Inside a string the key's last quote would be escaped, so a match is never mere text. */
static inline bool follows_key(const char *from, const char *at, const char *key)
{
	size_t length = strlen(key);

	at -= at > from && at[-1] == ' ';
	return (size_t)(at - from) >= length && !memcmp(at - length, key, length);
}

static const char *find_start(const char *from, const char *end)
{
	for (const char *at = from; (at = memchr(at, '{', end - at)); at++) {
		if (follows_key(from, at, "\"culprit\":"))
			return at;
		if (at > from && at[-1] == '[' && follows_key(from, at - 1, "\"stack\":"))
			return at - 1;
	}
	return NULL;
}

/* A guess, which is right if what it spans can be parsed. */
static const char *find_end(const char *start, const char *end)
{
	bool is_array = *start == '[';

	for (const char *at = start; (at = memchr(at, is_array ? ']' : '}', end - at)); at++)
		if (is_array ? at[-1] == '}' : at + 1 < end && (at[1] == ',' || at[1] == '}'))
			return at + 1;
	return NULL;
}

/* A stall's stack comes again in its profile, so the one before is tried first. */
static const struct cached *find_cached(struct stacks *stacks, const struct cached *before,
					const char *start, const char *end)
{
	if (before && before->length <= (size_t)(end - start) &&
	    !memcmp(before->text, start, before->length))
		return before;
	end = find_end(start, end);
	return end ? look_up(stacks, start, end - start) : NULL;
}

static void append_number(GString *text, unsigned int number)
{
	unsigned int power = 1;

	while (number / power >= 10)
		power *= 10;
	for (; power; power /= 10)
		g_string_append_c(text, '0' + number / power % 10);
	g_string_append_c(text, ' ');
}

void stacks_cut(struct stacks *stacks, const char *line, size_t length, struct cut_line *cut)
{
	const char *rest = line, *end = line + length, *start;
	const struct cached *cached = NULL;

	if (stacks->cache_bytes > CACHE_BYTES) {
		g_hash_table_unref(stacks->cache);
		stacks->cache = cache_new();
		stacks->cache_bytes = 0;
	}
	cut->cache = g_hash_table_ref(stacks->cache);
	if (!cut->text) {
		cut->text = g_string_sized_new(CUT_LINE_BYTES);
		cut->stacks = g_ptr_array_new();
	}
	while ((start = find_start(rest, end)) &&
	       (cached = find_cached(stacks, cached, start, end))) {
		g_string_append_len(cut->text, rest, start - rest);
		append_number(cut->text, cut->stacks->len);
		g_ptr_array_add(cut->stacks, cached->stack);
		rest = start + cached->length;
	}
	g_string_append_len(cut->text, rest, end - rest);
}

void cut_line_empty(struct cut_line *line)
{
	if (!line->text || line->text->allocated_len > 4 * CUT_LINE_BYTES) {
		cut_line_clear(line);
		return;
	}
	g_clear_pointer(&line->cache, g_hash_table_unref);
	g_string_truncate(line->text, 0);
	g_ptr_array_set_size(line->stacks, 0);
}

void cut_line_clear(struct cut_line *line)
{
	if (line->text)
		g_string_free(g_steal_pointer(&line->text), TRUE);
	g_clear_pointer(&line->stacks, g_ptr_array_unref);
	g_clear_pointer(&line->cache, g_hash_table_unref);
}
