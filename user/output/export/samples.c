#include "output/export/samples.h"

/* Once the samples weigh this much, time in further stacks is lumped together. */
#define MAX_FRAMES 250000
#define SAMPLE_WEIGHT_FRAMES 8

struct collector {
	struct renderer renderer;
	void (*write)(const struct samples *samples, GString *out);
	struct samples samples;
	GHashTable *index; /* of the samples */
	size_t frames;
	struct stack *unsampled;
	struct stack *overflow;
};

static unsigned int sample_hash(const void *data)
{
	const struct sample *sample = data;

	return stack_hash(sample->stack) + g_str_hash(sample->comm ?: "") + 2 * sample->cause +
	       sample->on_cpu;
}

static gboolean sample_equal(const void *x, const void *y)
{
	const struct sample *a = x, *b = y;

	return a->cause == b->cause && a->on_cpu == b->on_cpu && !g_strcmp0(a->comm, b->comm) &&
	       (a->stack == b->stack || stack_equal(a->stack, b->stack));
}

static void sample_free(void *data)
{
	struct sample *sample = data;

	g_free(sample->comm);
	stack_unref(sample->stack);
	g_free(sample);
}

static void add_time(struct collector *collector, const struct stall *stall,
		     struct profile_entry entry)
{
	struct sample key = { (char *)stall->comm, entry.stack, stall->cause, entry.on_cpu, 0 };
	struct sample *sample;

	if (!entry.ns)
		return;
	sample = g_hash_table_lookup(collector->index, &key);
	if (!sample && collector->frames > MAX_FRAMES) {
		key.comm = NULL;
		key.stack = collector->overflow;
		sample = g_hash_table_lookup(collector->index, &key);
	}
	if (!sample) {
		sample = g_memdup2(&key, sizeof(key));
		sample->comm = g_strdup(key.comm);
		collector->frames += stack_ref(key.stack)->depth + SAMPLE_WEIGHT_FRAMES;
		g_hash_table_add(collector->index, sample);
		g_ptr_array_add(collector->samples.list, sample);
	}
	sample->ns += entry.ns;
}

/* Time that no stack covers is added too, so that an export totals what the summary does. */
static void add_stall(struct collector *collector, const struct stall *stall)
{
	struct samples *samples = &collector->samples;
	uint64_t left_ns = stall->duration_ns, on_cpu_ns = stall->time.running_ns;
	/* A recording may have been stripped of its profiles to make it smaller. */
	struct stack *rest =
		stall->stack && !stall->profile_count ? stall->stack : collector->unsampled;

	for (unsigned int i = 0; i < stall->profile_count; i++) {
		struct profile_entry entry = stall->profile[i];

		add_time(collector, stall, entry);
		left_ns -= MIN(left_ns, entry.ns);
		on_cpu_ns -= entry.on_cpu ? MIN(on_cpu_ns, entry.ns) : 0;
	}
	on_cpu_ns = MIN(on_cpu_ns, left_ns);
	add_time(collector, stall, (struct profile_entry){ rest, on_cpu_ns, true });
	add_time(collector, stall, (struct profile_entry){ rest, left_ns - on_cpu_ns, false });

	if (!samples->stalls.count++)
		samples->first_time_ns = stall->time_ns;
	samples->stalls.total_ns += stall->duration_ns;
}

static void collector_render(struct renderer *renderer, const struct record *record, GString *out)
{
	struct collector *collector = (struct collector *)renderer;

	if (record->type == RECORD_STALL && record->stall->state != STALL_OPEN)
		add_stall(collector, record->stall);
	if (record->type == RECORD_SUMMARY) {
		collector->samples.watched_ns = record->summary->duration_ns;
		collector->write(&collector->samples, out);
	}
}

static void collector_free(struct renderer *renderer)
{
	struct collector *collector = (struct collector *)renderer;

	g_hash_table_destroy(collector->index);
	g_ptr_array_unref(collector->samples.list);
	stack_unref(collector->unsampled);
	stack_unref(collector->overflow);
	g_free(collector);
}

static struct stack *placeholder(const char *name)
{
	struct stack *stack = stack_new();

	stack_push(stack, (struct frame){ .function = frame_string(name) });
	return stack;
}

struct renderer *samples_renderer_new(void (*write)(const struct samples *samples, GString *out))
{
	struct collector *collector = g_new0(struct collector, 1);

	collector->renderer = (struct renderer){ collector_render, collector_free };
	collector->write = write;
	collector->samples.list = g_ptr_array_new_with_free_func(sample_free);
	collector->index = g_hash_table_new(sample_hash, sample_equal);
	collector->unsampled = placeholder("[unsampled]");
	collector->overflow = placeholder("[other stacks]");
	return &collector->renderer;
}
