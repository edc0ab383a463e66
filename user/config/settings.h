/* Everything that a command line or a config file can ask of a command that watches. */
#pragma once

#include "watch/watch.h"

#define DEFAULT_THRESHOLD_MS 20
#define DEFAULT_BUDGET_MB 256

struct settings {
	struct rule *rule; /* the one that options change now: `base`, or the latest section */
	struct rule base;
	GArray *sections; /* of struct rule */
	GArray *rules; /* those to watch by, in order */
	struct watch_config watch;
	char **debug_dirs;
	uint64_t duration_ns; /* 0: no limit */
	bool json;
	bool fail_on_stall;
	char *output;
	uint64_t budget_bytes; /* for the daemon's recordings */
	char *metrics;
	char *adapter; /* for LOOPWATCH_SHED */
	char *spares; /* for LOOPWATCH_SPARES */
	char *config;
	bool check;
};

struct settings *settings_new(void);
struct settings *settings_ref(struct settings *settings);
void settings_unref(struct settings *settings); /* takes NULL */

/* Starts a rule that has the options of `base` and none of its targets. */
void settings_begin_section(struct settings *settings);
/* Takes over the selector's text. */
void settings_select(struct settings *settings, struct selector selector);

/* What makes the current rule unusable, and the fix, or NULL. */
const char *settings_rule_problem(const struct settings *settings);
/* Fills in `rules` and `watch`. No option may be set afterwards. */
void settings_finish(struct settings *settings);
