/* Confirms or corrects the probes' guess at the role of each wait, from its stack and its files. */
#pragma once

#include "watch/analyst.h"

void judge_key(struct analyst *analyst, const struct message *message);
/* Judges again the wait in which a stalled thread was sampled, with the stack of that moment. */
void judge_sampled_wait(struct analyst *analyst, const struct episode *episode,
			const struct sample *sample);
/* Has each of the thread's waits announced again at its next use. */
void judge_ask_for_stacks(struct thread *thread);
/* Takes the stack of the loop's wait, if the thread sleeps in it now. */
void judge_idle_wait(struct analyst *analyst, struct thread *thread);
