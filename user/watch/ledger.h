/* The counts of each loop and of the whole watch: stats, pulses and the summary. */
#pragma once

#include <loopwatch_probe.h>

#include "stall/evidence.h"

struct analyst;
struct watched_loop;

/* One loop's. */
struct account {
	struct activity_counts total;
	struct activity_counts at_stats; /* the total at its last stats */
	struct activity_counts at_pulse;
	uint64_t max_ns;
	uint64_t stalls;
	uint64_t ignored;
};

/* Adds what a slot has counted since `harvested`, but no iteration past number `limit`. */
void account_harvest(struct account *account, const struct probe_counts *slot,
		     struct probe_counts *harvested, uint64_t limit);
/* Adds the length of an iteration over the threshold, which the probes leave out. */
void account_add_long(struct account *account, const struct stall *stall);

struct ledger *ledger_new(uint64_t now_ns, uint64_t pulse_ns);
void ledger_free(struct ledger *ledger); /* takes NULL */
void ledger_count_unreported(struct ledger *ledger);

/* Writes the stats and pulses that are due, and returns when the next are. */
uint64_t ledger_write_due(struct analyst *analyst, uint64_t now_ns);
/* Writes a loop's last stats and its end, and keeps its line of the summary. */
void ledger_close(struct analyst *analyst, struct watched_loop *loop);
/* After every loop has been closed. */
void ledger_write_summary(struct analyst *analyst);
