#include "output/json/stacks.h"

#include <string.h>
#include <xxhash.h>

#include "stall/record.h"

/* The cache is emptied when its texts and frames take this much. */
#define CACHE_BYTES (24 << 20)
/* Room for what is usually left of a stall. */
#define CUT_LINE_BYTES 500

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

struct stacks *stacks_new(void)
{
	struct stacks *stacks = g_new0(struct stacks, 1);

	stacks->cache = g_hash_table_new_full(cached_hash, cached_equal, cached_free, NULL);
	stacks->parser = parser_new();
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	g_hash_table_destroy(stacks->cache);
	parser_free(stacks->parser);
	g_free(stacks);
}

static struct frame read_frame(struct fields fields)
{
	struct frame frame = {
		.function = frame_string(field_string(fields, "function")),
		.module = frame_string(field_string(fields, "module")),
		.build_id = frame_string(field_string(fields, "build_id")),
		.file = frame_string(field_string(fields, "file")),
		.offset = field_u64(fields, "offset"),
		.entry = field_u64(fields, "entry"),
		.line = field_u32(fields, "line"),
		.lang = field_name(fields, "lang", lang_names, LANG_COUNT, LANG_NATIVE),
		.inlined = field_bool(fields, "inlined"),
	};

	return frame;
}

/* Of an array of frames, or of a frame alone. */
static struct stack *read_frames(struct fields owner, const struct value *value)
{
	struct stack *stack = stack_new();
	const struct value *at = value->kind == VALUE_ARRAY ? value + 1 : value;

	for (; at < value_end(value); at = value_end(at))
		stack_push(stack, read_frame(element_object(owner, at)));
	return stack;
}

static struct stack *parse_stack(struct stacks *stacks, const char *text, size_t length)
{
	const struct value *value = parser_parse(stacks->parser, text, length);
	const char *bad_key = NULL;
	struct stack *stack;

	if (!value)
		return NULL;
	stack = read_frames((struct fields){ .bad_key = &bad_key }, value);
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

struct cut_line stacks_cut(struct stacks *stacks, const char *line, size_t length)
{
	struct cut_line cut = { g_string_sized_new(CUT_LINE_BYTES),
				g_ptr_array_new_with_free_func((GDestroyNotify)stack_unref) };
	const char *rest = line, *end = line + length, *start;
	const struct cached *cached = NULL;

	if (stacks->cache_bytes > CACHE_BYTES) {
		g_hash_table_remove_all(stacks->cache);
		stacks->cache_bytes = 0;
	}
	while ((start = find_start(rest, end)) &&
	       (cached = find_cached(stacks, cached, start, end))) {
		g_string_append_len(cut.text, rest, start - rest);
		append_number(cut.text, cut.stacks->len);
		g_ptr_array_add(cut.stacks, stack_ref(cached->stack));
		rest = start + cached->length;
	}
	g_string_append_len(cut.text, rest, end - rest);
	return cut;
}

void cut_line_clear(struct cut_line *line)
{
	g_string_free(line->text, TRUE);
	g_ptr_array_unref(line->stacks);
}

static struct stack *read_field(struct cut_line *line, struct fields owner, const char *key,
				enum value_kind kind)
{
	const struct value *value = field(owner, key);
	struct stack *stack;
	uint64_t index;

	if (!value || (value->kind == VALUE_ARRAY && value->span == 1))
		return NULL;
	if (value->kind == kind) {
		stack = read_frames(owner, value);
		g_ptr_array_add(line->stacks, stack);
		return stack;
	}
	index = value->kind == VALUE_NUMBER ? g_ascii_strtoull(value->text, NULL, 10) : UINT64_MAX;
	if (index < line->stacks->len)
		return line->stacks->pdata[index];
	*owner.bad_key = key;
	return NULL;
}

struct stack *cut_line_stack(struct cut_line *line, struct fields owner)
{
	return read_field(line, owner, "stack", VALUE_ARRAY);
}

const struct frame *cut_line_culprit(struct cut_line *line, struct fields owner)
{
	const struct stack *alone = read_field(line, owner, "culprit", VALUE_OBJECT);

	return alone ? alone->frames : NULL;
}
