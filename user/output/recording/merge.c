#include "output/recording/merge.h"

#include "base/diag.h"
#include "output/recording/tally.h"
#include "stall/copy.h"

#define MAX_OPEN_STALLS 16384

/* The watch that is being read. */
struct watch_state {
	bool active;
	bool from_start; /* its records have been read from its very first */
	char *host;
	uint64_t first_ns, last_ns; /* the times that its records span */
};

struct merge {
	const struct filter *filter;
	struct sink *sink;
	struct tally *tally;
	GHashTable *open; /* id to the latest record of each open stall */
	struct watch_state watch;
	unsigned int watches;
	unsigned int unsummarised;
	struct summary first; /* the first watch's own summary, if its duration is set */
};

struct merge *merge_new(const struct filter *filter, struct sink *sink)
{
	struct merge *merge = g_new0(struct merge, 1);

	merge->filter = filter;
	merge->sink = sink;
	merge->tally = tally_new();
	merge->open = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)stall_free);
	return merge;
}

void merge_free(struct merge *merge)
{
	tally_free(merge->tally);
	g_hash_table_destroy(merge->open);
	g_free(merge->watch.host);
	g_free((void *)merge->first.loops);
	g_free(merge);
}

static void pass(struct merge *merge, const struct record *record)
{
	merge->sink->write(merge->sink, record);
}

/* A later piece's first records tell of the time before its own start. */
static void note_period(struct watch_state *watch, uint64_t from_ns, uint64_t to_ns)
{
	if (!watch->first_ns || (!watch->from_start && from_ns && from_ns < watch->first_ns))
		watch->first_ns = from_ns;
	watch->last_ns = MAX(watch->last_ns, to_ns);
}

static uint64_t kept_duration_ns(const struct merge *merge)
{
	uint64_t from_ns = MAX(merge->watch.first_ns, merge->filter->since_ns);
	uint64_t to_ns = MIN(merge->watch.last_ns, merge->filter->until_ns ?: UINT64_MAX);

	return merge->watch.first_ns && to_ns > from_ns ? to_ns - from_ns : 0;
}

static void pass_stall(struct merge *merge, const struct stall *stall)
{
	if (!filter_keeps_stall(merge->filter, stall))
		return;
	tally_add_stall(merge->tally, stall);
	pass(merge, &(struct record){ .type = RECORD_STALL, .stall = stall });
}

static int by_stall_id(const void *x, const void *y)
{
	const struct stall *a = x, *b = y;

	return (a->id > b->id) - (a->id < b->id);
}

static void finish_open_stalls(struct merge *merge)
{
	g_autoptr(GList) stalls = g_list_sort(g_hash_table_get_values(merge->open), by_stall_id);

	for (GList *link = stalls; link; link = link->next) {
		struct stall *stall = link->data;

		stall->state = STALL_UNFINISHED;
		pass_stall(merge, stall);
	}
	g_hash_table_remove_all(merge->open);
}

static void end_watch(struct merge *merge)
{
	tally_end_watch(merge->tally, kept_duration_ns(merge));
	g_free(merge->watch.host);
	merge->watch = (struct watch_state){ 0 };
	merge->watches++;
}

static void abandon_watch(struct merge *merge)
{
	if (!merge->watch.active)
		return;
	finish_open_stalls(merge);
	end_watch(merge);
	merge->unsummarised++;
}

static void add_start(struct merge *merge, const struct decoded *decoded)
{
	const struct start *start = decoded->record.start;

	if (decoded->continued && merge->watch.active && !g_strcmp0(start->host, merge->watch.host))
		return;
	abandon_watch(merge);
	merge->watch.from_start = !decoded->continued;
	merge->watch.host = g_strdup(start->host);
	note_period(&merge->watch, start->time_ns, start->time_ns);
	pass(merge, &decoded->record);
}

static void add_loop(struct merge *merge, const struct record *record)
{
	const struct loop *loop = record->loop;

	/* Each piece of a recording lists the loops again. */
	if (tally_has_loop(merge->tally, loop->id) ||
	    !filter_keeps_process(merge->filter, loop->pid, loop->comm))
		return;
	tally_add_loop(merge->tally, loop);
	pass(merge, record);
}

static bool keeps_loop(const struct merge *merge, uint64_t id)
{
	return !filter_by_process(merge->filter) || tally_has_loop(merge->tally, id);
}

/* A loop's recorded figures cover its whole life, and so stand only if all of that is reported. */
static void end_loop(struct merge *merge, const struct loop_summary *recorded)
{
	bool whole = merge->watch.from_start && !filter_by_time(merge->filter);

	tally_end_loop(merge->tally, recorded->loop, whole ? recorded : NULL);
}

static void add_loop_end(struct merge *merge, const struct record *record)
{
	if (keeps_loop(merge, record->loop_end->loop))
		pass(merge, record);
	end_loop(merge, record->loop_end);
}

static void add_stats(struct merge *merge, const struct record *record)
{
	const struct stats *stats = record->stats;
	uint64_t from_ns = stats->time_ns - stats->period_ns;

	note_period(&merge->watch, from_ns, stats->time_ns);
	if (!keeps_loop(merge, stats->loop) ||
	    !filter_keeps_period(merge->filter, from_ns, stats->time_ns))
		return;
	tally_add_stats(merge->tally, stats);
	pass(merge, record);
}

static void add_stall(struct merge *merge, const struct stall *stall)
{
	void *id = GSIZE_TO_POINTER(stall->id);

	note_period(&merge->watch, stall->time_ns, stall->time_ns + stall->duration_ns);
	g_hash_table_remove(merge->open, id);
	if (stall->state == STALL_OPEN && g_hash_table_size(merge->open) < MAX_OPEN_STALLS)
		g_hash_table_insert(merge->open, id, stall_copy(stall));
	pass_stall(merge, stall);
}

static void add_summary(struct merge *merge, const struct summary *summary)
{
	finish_open_stalls(merge);
	for (unsigned int i = 0; i < summary->loop_count; i++)
		end_loop(merge, &summary->loops[i]);
	tally_add_losses(merge->tally, summary);
	if (merge->watch.from_start && summary->duration_ns) {
		merge->watch.last_ns = merge->watch.first_ns + summary->duration_ns;
		if (!merge->watches) {
			merge->first = *summary;
			merge->first.loops = g_memdup2(
				summary->loops, summary->loop_count * sizeof(*summary->loops));
		}
	}
	end_watch(merge);
}

void merge_add(struct merge *merge, const struct decoded *decoded)
{
	const struct record *record = &decoded->record;

	if (record->type == RECORD_START)
		add_start(merge, decoded);
	else if (record->type == RECORD_LOOP)
		add_loop(merge, record);
	else if (record->type == RECORD_LOOP_END)
		add_loop_end(merge, record);
	else if (record->type == RECORD_STATS)
		add_stats(merge, record);
	else if (record->type == RECORD_STALL)
		add_stall(merge, record->stall);
	else
		add_summary(merge, record->summary);
	merge->watch.active = record->type != RECORD_SUMMARY;
}

unsigned int merge_finish(struct merge *merge)
{
	struct record record = { .type = RECORD_SUMMARY, .summary = &merge->first };

	abandon_watch(merge);
	if (merge->watches > 1 || !merge->first.duration_ns || filter_by_anything(merge->filter))
		record.summary = tally_summary(merge->tally);
	pass(merge, &record);
	if ((filter_by_time(merge->filter) || filter_by_process(merge->filter)) &&
	    !record.summary->total.iterations && !record.summary->total.stalls)
		diag("the filters leave nothing of the recording. Check --since, --until, -p and --comm.");
	return merge->unsummarised;
}
