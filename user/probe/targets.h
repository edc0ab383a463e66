/* Finds the processes that rules select, from /proc. Children are followed by the probes. */
#pragma once

#include "probe/probe.h"
#include "stall/rule.h"

struct target {
	pid_t pid;
	int pidfd; /* of the very process that was matched; lent for the call */
	unsigned int rule;
	bool named; /* -p or --comm selects this very process */
};

typedef void target_found(const struct target *target, void *arg);

struct targets;

/* Fails, and says why, on a selector that can never match, such as a missing PID. */
int targets_open(const struct rule *rules, unsigned int rule_count, struct targets **out);
void targets_close(struct targets *targets); /* takes NULL */

/* Says where the two calls below report to. */
void targets_begin(struct targets *targets, struct probe *probe, target_found *found, void *arg);

/*
 * Reports each selected process and each of its descendants, once in its life, and never loopwatch
 * itself. Rules without selectors are left to the probes. Called at the start and then every
 * second, so it does little for a process that it has seen before.
 */
void targets_scan(struct targets *targets);

/* The same for one process, which has just been seen to wait. */
void targets_consider(struct targets *targets, pid_t pid);
