/* The life of an episode on the watchdog. All under the roster lock. */
#pragma once

#include "watch/watchdog.h"

struct episode *episode_new(struct thread *thread, enum episode_kind kind, uint64_t start_ns,
			    const struct probe_spent *start_spent);
/* The same, and has it sampled. */
struct episode *episode_arm(struct watchdog *watchdog, struct thread *thread,
			    enum episode_kind kind, uint64_t start_ns,
			    const struct probe_spent *start_spent);
/* Flags it, alarms the actions and reports progress as each falls due. Returns when next. */
uint64_t episode_follow(struct watchdog *watchdog, struct episode *episode);
/* Sends its last message and sets *episode to NULL. */
void episode_end(struct watchdog *watchdog, struct episode **episode, const struct measure *measure,
		 enum probe_outcome outcome);
/* The same at `end_ns`, a moment ago, for an end that the probes do not report. Takes NULL. */
void episode_end_at(struct watchdog *watchdog, struct episode **episode, uint64_t end_ns,
		    enum probe_outcome outcome);

/* Each watches one thread for one kind of episode, and returns when to look again. */
uint64_t iteration_watch(struct watchdog *watchdog, struct thread *thread, uint64_t now_ns);
uint64_t turn_watch(struct watchdog *watchdog, struct thread *thread, uint64_t now_ns);
uint64_t spin_watch(struct watchdog *watchdog, struct thread *thread, uint64_t now_ns);
