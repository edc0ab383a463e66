/* What to watch, and how: the command line gives one rule, and a config file several. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum selector_kind {
	SELECT_PID,
	SELECT_COMM,
	SELECT_PORT,
	SELECT_CGROUP,
	SELECT_UNIT,
	SELECT_CONTAINER,
};

struct selector {
	enum selector_kind kind;
	unsigned int number; /* a PID or a port */
	char *text; /* any other kind */
};

struct rule {
	struct selector *selectors; /* with none, every server that no earlier rule takes */
	unsigned int selector_count;
	uint64_t threshold_ns;
	uint64_t kill_after_ns; /* 0: never */
	char **ignore; /* shell patterns for function names; ends with NULL, or is NULL */
	char **app_roots; /* likewise */
	bool all;
	bool shed;
	bool steer;
};

/* With no target given, a loop that holds up one client only is of no interest. */
static inline bool rule_reports(const struct rule *rule, bool serves_several)
{
	return rule->selector_count || rule->all || serves_several;
}
