#include "watch/ledger.h"

#include "base/clock.h"
#include "watch/loops.h"

#define STATS_PERIOD_NS (10 * NS_PER_S)
/* Of loops that ended before the watch did, the summary lists the latest so many. */
#define MAX_ENDED_LISTED 1000

struct period {
	uint64_t length_ns; /* 0 for none */
	uint64_t began_ns;
};

struct ledger {
	struct period stats;
	struct period pulse;
	GArray *ended; /* of struct loop_summary */
	struct account all;
	uint64_t unreported;
};

void account_harvest(struct account *account, const struct probe_counts *slot,
		     struct probe_counts *harvested, uint64_t limit)
{
	struct probe_counts now = *slot;
	struct activity_counts *total = &account->total;

	now.iterations =
		CLAMP(now.iterations, harvested->iterations, MAX(limit, harvested->iterations));
	total->iterations += now.iterations - harvested->iterations;
	total->busy_ns += now.busy_ns - harvested->busy_ns;
	total->off_cpu_ns += now.off_cpu_ns - harvested->off_cpu_ns;
	total->throttled_ns += now.throttled_ns - harvested->throttled_ns;
	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
		total->histogram[i] += (uint32_t)(now.histogram[i] - harvested->histogram[i]);
	if (now.max_ns > harvested->max_ns)
		account->max_ns = MAX(account->max_ns, now.max_ns);
	*harvested = now;
}

void account_add_long(struct account *account, const struct stall *stall)
{
	account->total.busy_ns += stall->duration_ns;
	account->total.off_cpu_ns += stall->duration_ns - stall->time.running_ns;
	account->total.throttled_ns += stall->time.throttled_ns;
	account->total.histogram[histogram_bucket(stall->duration_ns)]++;
	account->max_ns = MAX(account->max_ns, stall->duration_ns);
}

static struct loop_summary account_summary(const struct account *account)
{
	const struct activity_counts *total = &account->total;

	return (struct loop_summary){
		.iterations = total->iterations,
		.stalls = account->stalls,
		.ignored = account->ignored,
		.busy_ns = total->busy_ns,
		.off_cpu_ns = total->off_cpu_ns,
		.p50_ns = MIN(activity_counts_quantile_ns(total, 0.5), account->max_ns),
		.p99_ns = MIN(activity_counts_quantile_ns(total, 0.99), account->max_ns),
		.max_ns = account->max_ns,
	};
}

struct ledger *ledger_new(uint64_t now_ns, uint64_t pulse_ns)
{
	struct ledger *ledger = g_new0(struct ledger, 1);

	ledger->stats = (struct period){ STATS_PERIOD_NS, now_ns };
	ledger->pulse = (struct period){ pulse_ns, now_ns };
	ledger->ended = g_array_new(FALSE, FALSE, sizeof(struct loop_summary));
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	g_array_unref(ledger->ended);
	g_free(ledger);
}

void ledger_count_unreported(struct ledger *ledger)
{
	ledger->unreported++;
}

/* Writes what the loop has done since its last record of this type, if anything. */
static void write_counts(struct analyst *analyst, struct watched_loop *loop, enum record_type type,
			 uint64_t now_ns)
{
	struct account *account = &loop->account;
	bool pulse = type == RECORD_PULSE;
	const struct period *period = pulse ? &analyst->ledger->pulse : &analyst->ledger->stats;
	struct activity_counts *before = pulse ? &account->at_pulse : &account->at_stats;
	struct stats stats = {
		.loop = loop->id,
		.time_ns = wall_time_ns(now_ns),
		.period_ns = now_ns - period->began_ns,
		.counts = account->total,
	};

	activity_counts_subtract(&stats.counts, before);
	*before = account->total;
	if (period->length_ns && (stats.counts.iterations || stats.counts.busy_ns))
		analyst_write(analyst, &(struct record){ .type = type, .stats = &stats });
}

static void read_losses(const struct analyst *analyst, uint64_t lost[LOSS_COUNT])
{
	lost[LOSS_STALLS] = probe_lost(analyst->probe, PROBE_LOST_STALLS);
	lost[LOSS_THREADS] = probe_lost(analyst->probe, PROBE_LOST_THREADS);
	lost[LOSS_PROCESSES] = probe_lost(analyst->probe, PROBE_LOST_PROCESSES);
	lost[LOSS_SAMPLES] = analyst->sampler->lost_samples;
}

static uint64_t write_round_if_due(struct analyst *analyst, struct period *period,
				   enum record_type type, uint64_t now_ns)
{
	uint64_t lost[LOSS_COUNT] = {};

	if (!period->length_ns)
		return NEVER;
	if (now_ns < period->began_ns + period->length_ns)
		return period->began_ns + period->length_ns;

	for (GList *link = analyst->loops.head; link; link = link->next) {
		struct watched_loop *loop = link->data;

		loop_harvest(loop);
		if (loop->id)
			write_counts(analyst, loop, type, now_ns);
	}
	if (type == RECORD_PULSE) {
		read_losses(analyst, lost);
		analyst_write(analyst, &(struct record){ .type = RECORD_LOSSES, .lost = lost });
	}
	period->began_ns = now_ns;
	return now_ns + period->length_ns;
}

uint64_t ledger_write_due(struct analyst *analyst, uint64_t now_ns)
{
	struct ledger *ledger = analyst->ledger;
	uint64_t stats_ns = write_round_if_due(analyst, &ledger->stats, RECORD_STATS, now_ns);
	uint64_t pulse_ns = write_round_if_due(analyst, &ledger->pulse, RECORD_PULSE, now_ns);

	return MIN(stats_ns, pulse_ns);
}

void ledger_close(struct analyst *analyst, struct watched_loop *loop)
{
	struct loop_summary line = account_summary(&loop->account);
	struct ledger *ledger = analyst->ledger;
	uint64_t now_ns = clock_now_ns();
	bool stopping = analyst->watchdog->stopping;

	line.loop = loop->id;
	line.pid = loop->process->pid;
	line.tid = loop->tid;
	write_counts(analyst, loop, RECORD_PULSE, now_ns);
	write_counts(analyst, loop, RECORD_STATS, now_ns);
	if (!stopping)
		analyst_write(analyst,
			      &(struct record){ .type = RECORD_LOOP_END, .loop_end = &line });

	if (!stopping && ledger->ended->len >= MAX_ENDED_LISTED)
		g_array_remove_index(ledger->ended, 0);
	g_array_append_val(ledger->ended, line);
	activity_counts_add(&ledger->all.total, &loop->account.total);
	ledger->all.max_ns = MAX(ledger->all.max_ns, line.max_ns);
	ledger->all.stalls += line.stalls;
	ledger->all.ignored += line.ignored;
}

void ledger_write_summary(struct analyst *analyst)
{
	struct ledger *ledger = analyst->ledger;
	struct summary summary = {
		.duration_ns = clock_now_ns() - analyst->attached_ns,
		.loops = (const void *)ledger->ended->data,
		.loop_count = ledger->ended->len,
		.total = account_summary(&ledger->all),
		.unreported_loops = ledger->unreported,
	};

	read_losses(analyst, summary.lost);
	analyst_write(analyst, &(struct record){ .type = RECORD_SUMMARY, .summary = &summary });
}
