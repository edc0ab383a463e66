/* A gzipped protocol buffer for `go tool pprof`, with every name in it. */
#include <inttypes.h>
#include <pprof.pb-c.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/printable.h"
#include "output/describe.h"
#include "output/export/samples.h"

/* One mapping that claims to be named already keeps pprof from looking for binaries. */
#define MAPPING_ID 1
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

static const char *const value_names[] = { "stalled", "on_cpu", "off_cpu" };

/* The messages of a repeated field, and each one's place by a key. */
struct table {
	GPtrArray *items;
	GHashTable *ids;
};

struct builder {
	struct table strings, functions, locations;
};

/* Each message is one allocation with its repeated fields. */
struct location {
	Pprof__Location message;
	Pprof__Line line, *lines[1];
};

struct stack_sample {
	Pprof__Sample message;
	int64_t values[G_N_ELEMENTS(value_names)];
	Pprof__Label process, cause, *labels[2];
	uint64_t location_ids[];
};

static struct table table_new(void)
{
	return (struct table){ g_ptr_array_new_with_free_func(g_free),
			       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
}

static void table_clear(struct table *table)
{
	g_ptr_array_unref(table->items);
	g_hash_table_destroy(table->ids);
}

/* Ids start at 1, and 0 is for a key that is not there. */
static uint64_t table_find(const struct table *table, const char *key)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(table->ids, key));
}

static uint64_t table_add(struct table *table, const char *key, void *item)
{
	g_ptr_array_add(table->items, item);
	g_hash_table_insert(table->ids, g_strdup(key), GSIZE_TO_POINTER(table->items->len));
	return table->items->len;
}

static int64_t string_index(struct builder *builder, const char *text)
{
	g_autofree char *safe = printable(text ?: "");
	struct table *strings = &builder->strings;

	return (int64_t)(table_find(strings, safe) ?: table_add(strings, safe, g_strdup(safe))) - 1;
}

static uint64_t function_id(struct builder *builder, const struct frame *frame)
{
	g_autofree char *name = describe_function(frame);
	Pprof__Function function = PPROF__FUNCTION__INIT;
	char key[48];

	function.id = builder->functions.items->len + 1;
	function.name = string_index(builder, name);
	function.filename = string_index(builder, frame->file ?: frame->module);
	g_snprintf(key, sizeof(key), "%" PRId64 " %" PRId64, function.name, function.filename);
	return table_find(&builder->functions, key) ?:
		       table_add(&builder->functions, key, g_memdup2(&function, sizeof(function)));
}

static uint64_t location_id(struct builder *builder, const struct frame *frame)
{
	uint64_t function = function_id(builder, frame), id;
	struct location *location;
	char key[48];

	g_snprintf(key, sizeof(key), "%" PRIu64 " %u", function, frame->line);
	id = table_find(&builder->locations, key);
	if (id)
		return id;
	location = g_new(struct location, 1);
	*location =
		(struct location){ PPROF__LOCATION__INIT, PPROF__LINE__INIT, { &location->line } };
	location->line.function_id = function;
	location->line.line = frame->line;
	location->message.mapping_id = MAPPING_ID;
	location->message.n_line = G_N_ELEMENTS(location->lines);
	location->message.line = location->lines;
	location->message.id = table_add(&builder->locations, key, location);
	return location->message.id;
}

static Pprof__Label label(struct builder *builder, const char *key, const char *text)
{
	Pprof__Label message = PPROF__LABEL__INIT;

	message.key = string_index(builder, key);
	message.str = string_index(builder, text);
	return message;
}

static Pprof__Sample *sample_new(struct builder *builder, const struct sample *sample)
{
	const struct stack *stack = sample->stack;
	struct stack_sample *made = g_malloc(sizeof(*made) + stack->depth * sizeof(uint64_t));
	int64_t ns = (int64_t)sample->ns;

	*made = (struct stack_sample){
		.message = PPROF__SAMPLE__INIT,
		.values = { ns, sample->on_cpu ? ns : 0, sample->on_cpu ? 0 : ns },
		.process = label(builder, "process", sample->comm),
		.cause = label(builder, "cause", cause_names[sample->cause]),
		.labels = { &made->process, &made->cause },
	};
	for (unsigned int i = 0; i < stack->depth; i++)
		made->location_ids[i] = location_id(builder, &stack->frames[i]);
	made->message.n_location_id = stack->depth;
	made->message.location_id = made->location_ids;
	made->message.n_value = G_N_ELEMENTS(made->values);
	made->message.value = made->values;
	made->message.n_label = G_N_ELEMENTS(made->labels);
	made->message.label = made->labels;
	return &made->message;
}

static void put_gzipped(const Pprof__Profile *profile, GString *out)
{
	size_t size = pprof__profile__get_packed_size(profile), start = out->len;
	g_autofree uint8_t *packed = g_malloc(size);
	z_stream zip = { .next_in = packed, .avail_in = pprof__profile__pack(profile, packed) };

	if (deflateInit2(&zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory");
	zip.avail_out = deflateBound(&zip, size);
	zip.next_out = (Bytef *)g_string_set_size(out, start + zip.avail_out)->str + start;
	deflate(&zip, Z_FINISH);
	g_string_truncate(out, start + zip.total_out);
	deflateEnd(&zip);
}

static GPtrArray *value_types_new(struct builder *builder)
{
	GPtrArray *types = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; i < G_N_ELEMENTS(value_names); i++) {
		Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

		type.type = string_index(builder, value_names[i]);
		type.unit = string_index(builder, "nanoseconds");
		g_ptr_array_add(types, g_memdup2(&type, sizeof(type)));
	}
	return types;
}

#define SET_REPEATED(message, name, array) \
	((message).n_##name = (array)->len, (message).name = (void *)(array)->pdata)

static void put_profile(struct builder *builder, const struct samples *samples, GString *out)
{
	g_autoptr(GPtrArray) messages = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) types = value_types_new(builder);
	Pprof__Mapping mapping = PPROF__MAPPING__INIT, *mappings[] = { &mapping };
	Pprof__Profile profile = PPROF__PROFILE__INIT;

	for (unsigned int i = 0; i < samples->list->len; i++)
		g_ptr_array_add(messages, sample_new(builder, samples->list->pdata[i]));
	mapping.id = MAPPING_ID;
	mapping.filename = string_index(builder, "loopwatch");
	mapping.has_functions = true;
	profile.n_mapping = G_N_ELEMENTS(mappings);
	profile.mapping = mappings;
	profile.default_sample_type = string_index(builder, value_names[0]);
	profile.time_nanos = (int64_t)samples->first_time_ns;
	profile.duration_nanos = (int64_t)samples->watched_ns;
	SET_REPEATED(profile, sample_type, types);
	SET_REPEATED(profile, sample, messages);
	SET_REPEATED(profile, location, builder->locations.items);
	SET_REPEATED(profile, function, builder->functions.items);
	SET_REPEATED(profile, string_table, builder->strings.items);
	put_gzipped(&profile, out);
}

static void write_pprof(const struct samples *samples, GString *out)
{
	struct builder builder = { table_new(), table_new(), table_new() };

	/* The format wants the empty string first. */
	string_index(&builder, "");
	put_profile(&builder, samples, out);
	table_clear(&builder.strings);
	table_clear(&builder.functions);
	table_clear(&builder.locations);
}

struct renderer *pprof_renderer_new(const struct render_options *options)
{
	return samples_renderer_new(write_pprof);
}
