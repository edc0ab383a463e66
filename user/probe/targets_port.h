/* Matches processes against --port, by the TCP listeners that they hold. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "stall/rule.h"

/* Greater than any rule's index, so that the first of two rules is their minimum. */
#define NO_RULE UINT_MAX

/* What is kept about a process from one match to the next. It starts zeroed. */
struct ports_memo {
	uint64_t digest; /* of the listeners that there were */
	unsigned int matches;
};

struct ports;

/* NULL if no rule names a port; the other functions take that. */
struct ports *ports_new(const struct rule *rules, unsigned int rule_count);
void ports_free(struct ports *ports);

/* Listeners are listed once for each network namespace, until this is called. */
void ports_forget(struct ports *ports);

/* The first rule that names a port on which the process listens, or NO_RULE. */
unsigned int ports_match(struct ports *ports, pid_t pid, struct ports_memo *memo);
