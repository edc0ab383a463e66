/* The arguments of a command that watches, and its --help. */
#pragma once

#include "config/options.h"

struct usage {
	const char *command; /* NULL for the one that has no name */
	enum place place;
	const char *introduction; /* --help, before the options */
	const char *examples; /* and after them */
};

struct invocation {
	struct settings *settings; /* not finished yet */
	GArray *given; /* the options that made them, as struct option_value */
	char **operands;
};

/* Calls `command` unless the options are bad or ask for help. Returns the exit status. */
int invoke(const struct usage *usage, int argc, char **argv,
	   int (*command)(struct invocation *invocation));

/* Finishes the settings, or says what is wrong with them, or with there being operands left. */
int invocation_finish(struct invocation *invocation);
