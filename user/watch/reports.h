/* From the messages about an episode to its stall records. */
#pragma once

#include "watch/analyst.h"

/* Any message that is about an episode. MESSAGE_END frees the episode. */
void report_handle(struct analyst *analyst, const struct message *message);

/*
 * The thread's episodes are over, whatever the probes think: at `until`, or with NULL when they
 * were last known to be stalls. One that was a stall by then gets its last record.
 */
void reports_dismiss(struct analyst *analyst, struct thread *thread, const struct measure *until);
/* Writes an `unfinished` record for each open stall, when no word of its end will come. */
void reports_give_up(struct analyst *analyst);
