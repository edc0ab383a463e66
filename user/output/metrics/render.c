/* Prometheus's text exposition format. */
#include "base/clock.h"
#include "output/metrics/counters.h"

/* Every doubling from 128 us to 17 s, which are edges of the probes' own buckets. */
#define FIRST_EDGE 24
#define EDGE_STEP 4

struct page {
	GString *text;
	uint64_t now_ns;
	const char *name; /* of the metric being written */
	const char *labels; /* of the series being written */
};

static void put(struct page *page, const char *suffix, const char *label, double value)
{
	g_string_append_printf(page->text, "loopwatch_%s%s{%s%s} %.15g\n", page->name, suffix,
			       page->labels, label, value);
}

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

static void put_iterations(struct page *page, const struct series *series)
{
	uint64_t count = 0;

	for (unsigned int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		char edge[32];

		if (bucket >= FIRST_EDGE && bucket % EDGE_STEP == 0) {
			g_snprintf(edge, sizeof(edge), ",le=\"%.15g\"",
				   seconds(histogram_start_ns(bucket)));
			put(page, "_bucket", edge, count);
		}
		count += series->activity.histogram[bucket];
	}
	put(page, "_bucket", ",le=\"+Inf\"", count);
	put(page, "_sum", "", seconds(series->activity.busy_ns));
	put(page, "_count", "", count);
}

/* Zeroes too: a counter that first appears at 1 shows no increase. */
static void put_by_cause(struct page *page, const uint64_t *values, double unit)
{
	for (int cause = 0; cause < CAUSE_COUNT; cause++) {
		char label[32];

		g_snprintf(label, sizeof(label), ",cause=\"%s\"", cause_names[cause]);
		put(page, "", label, values[cause] / unit);
	}
}

static void put_stalls(struct page *page, const struct series *series)
{
	put_by_cause(page, series->stalls, 1);
}

static void put_stall_seconds(struct page *page, const struct series *series)
{
	put_by_cause(page, series->stall_ns, NS_PER_S);
}

static void put_loops(struct page *page, const struct series *series)
{
	put(page, "", "", series->loops);
}

static void put_stalled_loops(struct page *page, const struct series *series)
{
	put(page, "", "", series->stalled_loops);
}

static void put_open_stall(struct page *page, const struct series *series)
{
	put(page, "", "",
	    series->stalled_loops ? seconds(page->now_ns - series->oldest_stall_ns) : 0);
}

static void put_shed(struct page *page, const struct series *series)
{
	put(page, "", "", series->shed_events);
}

static void put_steered(struct page *page, const struct series *series)
{
	put(page, "", "", series->steered_connections);
}

static void put_kills(struct page *page, const struct series *series)
{
	put(page, "", "", series->kills);
}

static const struct metric {
	const char *name;
	const char *type;
	const char *help;
	void (*put)(struct page *page, const struct series *series);
} metrics[] = {
	{ "loops", "gauge", "Event loops being watched.", put_loops },
	{ "loops_stalled", "gauge", "Loops that are stalled now.", put_stalled_loops },
	{ "open_stall_seconds", "gauge", "Age of the oldest stall that has not ended.",
	  put_open_stall },
	{ "iteration_seconds", "histogram", "Lengths of loop iterations.", put_iterations },
	{ "stalls_total", "counter", "Stalls that have ended.", put_stalls },
	{ "stall_seconds_total", "counter", "Time spent in those stalls.", put_stall_seconds },
	{ "shed_events_total", "counter", "Events handled by spare threads.", put_shed },
	{ "steered_connections_total", "counter", "Connections sent past stalled workers.",
	  put_steered },
	{ "kills_total", "counter", "Stalls for which a process was ended.", put_kills },
};

static void begin_metric(struct page *page, const char *name, const char *type, const char *help)
{
	page->name = name;
	g_string_append_printf(page->text, "# HELP loopwatch_%s %s\n# TYPE loopwatch_%s %s\n", name,
			       help, name, type);
}

/* The value is printable already, which leaves these two to escape. */
static void append_label(GString *labels, const char *name, const char *value)
{
	g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
	for (; *value; value++) {
		if (*value == '\\' || *value == '"')
			g_string_append_c(labels, '\\');
		g_string_append_c(labels, *value);
	}
	g_string_append_c(labels, '"');
}

static void put_metric(struct page *page, const struct metric *metric,
		       const struct snapshot *snapshot)
{
	/* The first series is for what does not fit in a full table. */
	unsigned int first = snapshot->series_count < G_N_ELEMENTS(snapshot->series);

	begin_metric(page, metric->name, metric->type, metric->help);
	for (unsigned int i = first; i < snapshot->series_count; i++) {
		g_autoptr(GString) labels = g_string_new(NULL);

		append_label(labels, "comm", snapshot->series[i].comm);
		append_label(labels, "cgroup", snapshot->series[i].cgroup);
		page->labels = labels->str;
		metric->put(page, &snapshot->series[i]);
	}
}

char *snapshot_render(const struct snapshot *snapshot, uint64_t now_ns)
{
	struct page page = { .text = g_string_new(NULL), .now_ns = now_ns };

	for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
		put_metric(&page, &metrics[i], snapshot);

	page.labels = "";
	begin_metric(&page, "lost_total", "counter", "What loopwatch itself had to drop.");
	for (int kind = 0; kind < LOSS_COUNT; kind++) {
		g_autofree char *label = g_strdup_printf("kind=\"%s\"", loss_names[kind]);

		put(&page, "", label, snapshot->lost[kind]);
	}
	begin_metric(&page, "build_info", "gauge", "The version of loopwatch.");
	put(&page, "", "version=\"" LOOPWATCH_VERSION "\"", 1);
	return g_string_free(page.text, FALSE);
}
