#include "output/top/rows.h"

#include "base/printable.h"
#include "output/describe.h"
#include "output/top/screen.h"

#define FIGURES_FORMAT " %-8s %9s %5s %8s %8s  "
#define FIGURES_WIDTH 45
#define STALL_FORMAT "%8s %7s %8s  %-9s  "
#define STALL_WIDTH 38
#define THREAD_WIDTH 26
#define WIDE_SCREEN 110
/* Keeps the keys of open stalls apart from those of groups. */
#define OPEN_STALL_KEY (UINT64_C(1) << 63)

enum loop_order {
	BY_STALLS,
	BY_P99,
	BY_BUSY,
	BY_RATE,
	LOOP_ORDERS
};
enum stall_order {
	BY_TOTAL,
	BY_COUNT,
	BY_WORST,
	STALL_ORDERS
};

static struct phrase column(const char *name, bool sorted)
{
	struct phrase phrase;

	g_snprintf(phrase.text, sizeof(phrase.text), "%s%s", sorted ? "*" : "", name);
	return phrase;
}

static const char *bar(float busy)
{
	static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const plain[] = { "_", ".", ":", "-", "=", "+", "*", "#" };
	const int levels = G_N_ELEMENTS(blocks);

	if (busy <= 0)
		return " ";
	return (screen_has_unicode() ? blocks : plain)[(int)MIN(busy * levels, levels - 1)];
}

/* Live, the latest slots. Of a recording, all of them, several to a column if need be. */
static void append_history(GString *line, const struct scene *scene, const struct history *history,
			   int width)
{
	int used = timeline_slots_used(&scene->timeline);
	int step = scene->live ? 1 : (used + width - 1) / width;

	for (int first = scene->live ? MAX(0, used - width) : 0; first < used; first += step) {
		bool stalled = false;
		float busy = 0;

		for (int slot = first; slot < MIN(first + step, used); slot++) {
			stalled |= history->stalled[slot];
			busy += history->busy[slot] / step;
		}
		g_string_append(line, stalled ? "!" : bar(busy));
	}
}

static void append_figures(GString *line, const struct loop_view *loop)
{
	g_autofree char *stalled =
		g_strconcat("STALLED ", describe_duration(loop->stalled_ns).text, NULL);
	g_autofree char *busy = g_strdup_printf("%.0f%%", loop->busy * 100);
	struct phrase rate = describe_count((uint64_t)loop->rate);

	if (loop->rate > 0 && loop->rate < 9)
		g_snprintf(rate.text, sizeof(rate.text), "%.1f", loop->rate);
	if (loop->stalled_ns)
		g_string_append_printf(line, " %-8s %24s %8s  ", wait_kind_names[loop->wait],
				       stalled, describe_count(loop->stalls).text);
	else
		g_string_append_printf(line, FIGURES_FORMAT, wait_kind_names[loop->wait], rate.text,
				       busy,
				       loop->rate ? describe_duration(loop->p99_ns).text : "-",
				       describe_count(loop->stalls).text);
}

static const struct stall *stall_of_loop(const struct scene *scene, const struct loop_view *loop)
{
	for (unsigned int i = 0; loop->stalled_ns && i < scene->open_stalls->len; i++)
		if (((struct stall *)scene->open_stalls->pdata[i])->loop == loop->id)
			return scene->open_stalls->pdata[i];
	return loop->worst;
}

static void add_loop(struct table *table, const struct scene *scene, const struct loop_view *loop)
{
	const double ranks[LOOP_ORDERS] = { loop->stalls, loop->p99_ns, loop->busy, loop->rate };
	GString *line = g_string_new(NULL);

	screen_append_cell(line, loop->name, table->marks_x - FIGURES_WIDTH);
	append_figures(line, loop);
	append_history(line, scene, &loop->history, MAX(1, screen_width() - table->marks_x));
	table_add(table, (struct row){
				 .key = loop->id,
				 .alarm = loop->stalled_ns,
				 .rank = ranks[table->order % LOOP_ORDERS],
				 .text = g_string_free(line, FALSE),
				 .keywords = g_strjoin(" ", loop->name, loop->cgroup,
						       wait_kind_names[loop->wait], NULL),
				 .stall = stall_of_loop(scene, loop),
			 });
}

void rows_of_loops(struct table *table, const struct scene *scene, const char *filter)
{
	enum loop_order order = table->order % LOOP_ORDERS;
	int name_width = CLAMP(screen_width() / 4 + 1, 12, 34);

	table->marks_x = name_width + FIGURES_WIDTH;
	table_begin(table, g_strdup_printf("%-*s" FIGURES_FORMAT "HISTORY", name_width, "LOOP",
					   "WAIT", column("ITER/S", order == BY_RATE).text,
					   column("BUSY", order == BY_BUSY).text,
					   column("P99", order == BY_P99).text,
					   column("STALLS", order == BY_STALLS).text));
	for (unsigned int i = 0; i < scene->loops->len; i++)
		add_loop(table, scene, &g_array_index(scene->loops, struct loop_view, i));
	table_end(table, filter);
}

static int thread_width(void)
{
	return screen_width() >= WIDE_SCREEN ? THREAD_WIDTH : 0;
}

/* An open stall is shown as a group of one. */
static void add_stalls(struct table *table, const struct group *group, struct row row)
{
	const struct stall *stall = group->worst;
	const double ranks[STALL_ORDERS] = { group->total_ns, group->count, stall->duration_ns };
	g_autofree char *thread = describe_thread(stall->comm, stall->pid, stall->tid);
	g_autofree char *resource = printable(stall->resource ?: "");
	g_autofree char *where = describe_group(group);
	GString *line = g_string_new(NULL);

	g_string_printf(line, STALL_FORMAT, describe_duration(group->total_ns).text,
			row.alarm ? "now" : describe_count(group->count).text,
			describe_duration(stall->duration_ns).text, cause_names[stall->cause]);
	if (thread_width()) {
		screen_append_cell(line, thread, THREAD_WIDTH - 2);
		g_string_append(line, "  ");
	}
	screen_append_cell(line, where, MAX(12, screen_width() - STALL_WIDTH - thread_width()));
	row.rank = ranks[table->order % STALL_ORDERS];
	row.text = g_string_free(line, FALSE);
	row.keywords = g_strjoin(" ", cause_names[stall->cause], where, thread, resource, NULL);
	row.stall = stall;
	table_add(table, row);
}

void rows_of_stalls(struct table *table, const struct scene *scene, const char *filter)
{
	enum stall_order order = table->order % STALL_ORDERS;

	table_begin(table, g_strdup_printf(STALL_FORMAT "%-*.*sWHERE",
					   column("TOTAL", order == BY_TOTAL).text,
					   column("COUNT", order == BY_COUNT).text,
					   column("WORST", order == BY_WORST).text, "CAUSE",
					   thread_width(), thread_width(), "WORST IN"));
	for (unsigned int i = 0; i < scene->open_stalls->len; i++) {
		struct stall *stall = scene->open_stalls->pdata[i];
		struct group alone = { .count = 1, .total_ns = stall->duration_ns, .worst = stall };

		add_stalls(table, &alone,
			   (struct row){ .key = OPEN_STALL_KEY | stall->id, .alarm = true });
	}
	for (unsigned int i = 0; i < scene->groups->len; i++) {
		const struct group *group = &g_array_index(scene->groups, struct group, i);

		add_stalls(table, group, (struct row){ .key = group->id, .group = group });
	}
	table_end(table, filter);
}
