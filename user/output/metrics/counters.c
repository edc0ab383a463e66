#include "output/metrics/counters.h"

#include "base/printable.h"

#define KEY(id) GSIZE_TO_POINTER(id)

struct open_stall {
	uint64_t loop;
	uint64_t start_ns;
};

struct counters {
	struct sink sink;
	GMutex lock; /* never held for longer than a copy of `totals` takes */
	struct snapshot totals;
	uint64_t lost_before[LOSS_COUNT]; /* by watches that have ended */
	uint64_t departures;
	GHashTable *loops; /* id to struct series */
	GHashTable *open_stalls; /* id to struct open_stall */
};

static void set_label(char *label, size_t size, const char *text)
{
	g_autofree char *safe = printable(text ?: "");
	const char *end;

	g_strlcpy(label, safe, size);
	g_utf8_validate(label, -1, &end);
	label[end - label] = '\0';
}

/* A place that is new or, failing that, whose service has been gone the longest. */
static struct series *spare_series(struct snapshot *totals)
{
	struct series *oldest = NULL;

	if (totals->series_count < G_N_ELEMENTS(totals->series))
		return &totals->series[totals->series_count++];
	for (struct series *s = totals->series + 1; s < totals->series + totals->series_count; s++)
		if (!s->loops && (!oldest || s->left_at < oldest->left_at))
			oldest = s;
	return oldest;
}

static struct series *series_for(struct snapshot *totals, const struct loop *loop)
{
	struct series wanted = {};
	struct series *series;

	set_label(wanted.comm, sizeof(wanted.comm), loop->comm);
	set_label(wanted.cgroup, sizeof(wanted.cgroup), loop->cgroup);
	for (series = totals->series; series < totals->series + totals->series_count; series++)
		if (g_str_equal(series->comm, wanted.comm) &&
		    g_str_equal(series->cgroup, wanted.cgroup))
			return series;
	series = spare_series(totals);
	if (!series)
		return totals->series;
	*series = wanted;
	return series;
}

static struct series *series_of(struct counters *counters, uint64_t loop)
{
	return g_hash_table_lookup(counters->loops, KEY(loop)) ?: counters->totals.series;
}

static void remove_loop(struct counters *counters, uint64_t loop)
{
	struct series *series = series_of(counters, loop);

	if (g_hash_table_remove(counters->loops, KEY(loop))) {
		series->loops--;
		series->left_at = ++counters->departures;
	}
}

static void add_loop(struct counters *counters, const struct loop *loop)
{
	struct series *series;

	remove_loop(counters, loop->id);
	series = series_for(&counters->totals, loop);
	series->loops++;
	g_hash_table_insert(counters->loops, KEY(loop->id), series);
}

static void add_stall(struct counters *counters, const struct stall *stall)
{
	struct series *series = series_of(counters, stall->loop);
	struct open_stall open = { stall->loop, stall->start_ns };

	if (stall->state == STALL_OPEN) {
		g_hash_table_insert(counters->open_stalls, KEY(stall->id),
				    g_memdup2(&open, sizeof(open)));
		return;
	}
	g_hash_table_remove(counters->open_stalls, KEY(stall->id));
	series->stalls[stall->cause]++;
	series->stall_ns[stall->cause] += stall->duration_ns;
	series->shed_events += stall->remedies.shed.events;
	series->steered_connections += stall->remedies.steer.connections;
	series->kills += stall->remedies.kill.signal != NULL;
}

static void set_losses(struct counters *counters, const uint64_t *lost)
{
	for (int kind = 0; kind < LOSS_COUNT; kind++)
		counters->totals.lost[kind] =
			MAX(counters->totals.lost[kind], counters->lost_before[kind] + lost[kind]);
}

static void end_watch(struct counters *counters, const struct summary *summary)
{
	set_losses(counters, summary->lost);
	memcpy(counters->lost_before, counters->totals.lost, sizeof(counters->lost_before));
	g_hash_table_remove_all(counters->loops);
	g_hash_table_remove_all(counters->open_stalls);
	for (unsigned int i = 0; i < counters->totals.series_count; i++)
		counters->totals.series[i].loops = 0;
}

static void counters_write(struct sink *sink, const struct record *record)
{
	struct counters *counters = (struct counters *)sink;

	g_mutex_lock(&counters->lock);
	if (record->type == RECORD_LOOP)
		add_loop(counters, record->loop);
	else if (record->type == RECORD_LOOP_END)
		remove_loop(counters, record->loop_end->loop);
	else if (record->type == RECORD_PULSE)
		activity_counts_add(&series_of(counters, record->stats->loop)->activity,
				    &record->stats->counts);
	else if (record->type == RECORD_STALL)
		add_stall(counters, record->stall);
	else if (record->type == RECORD_LOSSES)
		set_losses(counters, record->lost);
	else if (record->type == RECORD_SUMMARY)
		end_watch(counters, record->summary);
	g_mutex_unlock(&counters->lock);
}

struct counters *counters_new(void)
{
	struct counters *counters = g_new0(struct counters, 1);

	counters->sink.write = counters_write;
	g_mutex_init(&counters->lock);
	counters->loops = g_hash_table_new(NULL, NULL);
	counters->open_stalls = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	counters->totals.series_count = 1;
	g_strlcpy(counters->totals.series[0].comm, "(other)",
		  sizeof(counters->totals.series[0].comm));
	return counters;
}

void counters_free(struct counters *counters)
{
	g_hash_table_unref(counters->loops);
	g_hash_table_unref(counters->open_stalls);
	g_mutex_clear(&counters->lock);
	g_free(counters);
}

struct sink *counters_sink(struct counters *counters)
{
	return &counters->sink;
}

static void count_open_stalls(struct counters *counters, struct snapshot *snapshot)
{
	g_autoptr(GHashTable) stalled_loops = g_hash_table_new(NULL, NULL);
	const struct open_stall *open;
	GHashTableIter iter;

	g_hash_table_iter_init(&iter, counters->open_stalls);
	while (g_hash_table_iter_next(&iter, NULL, (void **)&open)) {
		size_t index = series_of(counters, open->loop) - counters->totals.series;
		struct series *series = &snapshot->series[index];

		/* A loop has several stalls at once when its spares stall too. */
		series->stalled_loops += g_hash_table_add(stalled_loops, KEY(open->loop));
		if (!series->oldest_stall_ns || open->start_ns < series->oldest_stall_ns)
			series->oldest_stall_ns = open->start_ns;
	}
}

struct snapshot *counters_snapshot(struct counters *counters)
{
	struct snapshot *snapshot = g_new(struct snapshot, 1);

	g_mutex_lock(&counters->lock);
	*snapshot = counters->totals;
	count_open_stalls(counters, snapshot);
	g_mutex_unlock(&counters->lock);
	return snapshot;
}
