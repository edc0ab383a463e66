#include "output/recording/tally.h"

#include "output/quantile.h"

/* Past these, loops only count towards the total. */
#define MAX_LIVE_LOOPS 16384
#define MAX_LISTED_LOOPS 4096

struct live_loop {
	struct loop_summary figures;
	struct activity_counts counts;
};

struct tally {
	GTree *live; /* id to struct live_loop */
	struct live_loop others;
	GArray *listed;
	struct activity_counts counts;
	struct summary summary;
};

static int by_id(const void *a, const void *b, void *unused)
{
	return (a > b) - (a < b);
}

struct tally *tally_new(void)
{
	struct tally *tally = g_new0(struct tally, 1);

	tally->live = g_tree_new_full(by_id, NULL, NULL, g_free);
	tally->listed = g_array_new(FALSE, FALSE, sizeof(struct loop_summary));
	return tally;
}

void tally_free(struct tally *tally)
{
	g_tree_destroy(tally->live);
	g_array_unref(tally->listed);
	g_free(tally);
}

static struct live_loop *find(const struct tally *tally, uint64_t id)
{
	return g_tree_lookup(tally->live, GSIZE_TO_POINTER(id));
}

bool tally_has_loop(const struct tally *tally, uint64_t id)
{
	return find(tally, id);
}

void tally_add_loop(struct tally *tally, const struct loop *loop)
{
	struct live_loop *live;

	if (g_tree_nnodes(tally->live) == MAX_LIVE_LOOPS)
		return;
	live = g_new0(struct live_loop, 1);
	live->figures =
		(struct loop_summary){ .loop = loop->id, .pid = loop->pid, .tid = loop->tid };
	g_tree_insert(tally->live, GSIZE_TO_POINTER(loop->id), live);
}

void tally_add_stats(struct tally *tally, const struct stats *stats)
{
	struct live_loop *live = find(tally, stats->loop) ?: &tally->others;

	activity_counts_add(&live->counts, &stats->counts);
	activity_counts_add(&tally->counts, &stats->counts);
}

void tally_add_stall(struct tally *tally, const struct stall *stall)
{
	struct live_loop *live;

	if (stall->state == STALL_OPEN)
		return;
	live = find(tally, stall->loop) ?: &tally->others;
	live->figures.stalls++;
	live->figures.max_ns = MAX(live->figures.max_ns, stall->duration_ns);
}

static void set_quantiles(struct loop_summary *figures, const struct activity_counts *counts)
{
	figures->p50_ns = quantile_ns(counts, 0.5, figures->max_ns);
	figures->p99_ns = quantile_ns(counts, 0.99, figures->max_ns);
}

static struct loop_summary figures_of(const struct live_loop *live)
{
	struct loop_summary figures = live->figures;

	figures.iterations = live->counts.iterations;
	figures.busy_ns = live->counts.busy_ns;
	figures.off_cpu_ns = live->counts.off_cpu_ns;
	set_quantiles(&figures, &live->counts);
	/* Without a stall, the histogram is all that is known of the longest iteration. */
	if (!figures.stalls)
		figures.max_ns = activity_counts_quantile_ns(&live->counts, 1);
	return figures;
}

static void add_to_total(struct tally *tally, const struct loop_summary *figures)
{
	struct loop_summary *total = &tally->summary.total;

	total->iterations += figures->iterations;
	total->stalls += figures->stalls;
	total->ignored += figures->ignored;
	total->busy_ns += figures->busy_ns;
	total->off_cpu_ns += figures->off_cpu_ns;
	total->max_ns = MAX(total->max_ns, figures->max_ns);
}

void tally_end_loop(struct tally *tally, uint64_t id, const struct loop_summary *recorded)
{
	struct live_loop *live = find(tally, id);
	struct loop_summary figures;

	if (!live)
		return;
	figures = recorded ? *recorded : figures_of(live);
	figures.stalls = live->figures.stalls;
	add_to_total(tally, &figures);
	if (tally->listed->len < MAX_LISTED_LOOPS)
		g_array_append_val(tally->listed, figures);
	g_tree_remove(tally->live, GSIZE_TO_POINTER(id));
}

void tally_add_losses(struct tally *tally, const struct summary *summary)
{
	tally->summary.unreported_loops += summary->unreported_loops;
	for (unsigned int i = 0; i < LOSS_COUNT; i++)
		tally->summary.lost[i] += summary->lost[i];
}

void tally_end_watch(struct tally *tally, uint64_t duration_ns)
{
	struct loop_summary others = figures_of(&tally->others);
	GTreeNode *node;

	while ((node = g_tree_node_first(tally->live)))
		tally_end_loop(tally, GPOINTER_TO_SIZE(g_tree_node_key(node)), NULL);
	add_to_total(tally, &others);
	tally->others = (struct live_loop){ 0 };
	tally->summary.duration_ns += duration_ns;
}

const struct summary *tally_summary(struct tally *tally)
{
	set_quantiles(&tally->summary.total, &tally->counts);
	tally->summary.loops = (struct loop_summary *)tally->listed->data;
	tally->summary.loop_count = tally->listed->len;
	return &tally->summary;
}
