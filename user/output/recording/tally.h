/* A summary made from other records, for when no recorded one covers just what is reported. */
#pragma once

#include "stall/record.h"

struct tally;

struct tally *tally_new(void);
void tally_free(struct tally *tally);

/* Loop ids have their meaning within one watch. */
bool tally_has_loop(const struct tally *tally, uint64_t id);
void tally_add_loop(struct tally *tally, const struct loop *loop);
void tally_add_stats(struct tally *tally, const struct stats *stats);
void tally_add_stall(struct tally *tally, const struct stall *stall);
/* `recorded`, unless it is NULL, replaces what was added up for the loop, but for its stalls. */
void tally_end_loop(struct tally *tally, uint64_t id, const struct loop_summary *recorded);
/* Takes the summary's losses and unreported loops. */
void tally_add_losses(struct tally *tally, const struct summary *summary);
void tally_end_watch(struct tally *tally, uint64_t duration_ns);

/* Of the watches that have ended. Lent until the next call. */
const struct summary *tally_summary(struct tally *tally);
