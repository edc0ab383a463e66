/* The options of the commands that watch, which are also the keys of a config file. */
#pragma once

#include "config/settings.h"

/* Where an option is accepted. */
enum place {
	IN_FOLLOW = 1 << 0,
	IN_TOP = 1 << 1,
	IN_RUN = 1 << 2,
	IN_DAEMON = 1 << 3,
	IN_FILE = 1 << 4, /* before the first section */
	IN_SECTION = 1 << 5,
};

struct option_spec {
	const char *name;
	char letter; /* or 0 */
	unsigned int places;
	const char *argument; /* NULL for a switch, whose value is yes or no */
	/* Returns NULL, or a phrase that says what to write instead. */
	const char *(*set)(struct settings *settings, const char *value);
	const char *help;
};

/* An option that has been given, and has been found to be valid. */
struct option_value {
	const struct option_spec *spec;
	const char *value;
};

extern const struct option_spec option_specs[]; /* ends with a NULL name */

const struct option_spec *option_find(const char *name, unsigned int places);
const char *option_set(const struct option_spec *spec, struct settings *settings,
		       const char *value);
