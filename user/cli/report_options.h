/* The command line of `loopwatch report`. */
#pragma once

#include "output/recording/filter.h"
#include "output/renderer.h"

struct report_format {
	const char *name;
	struct renderer *(*renderer_new)(const struct render_options *options);
	bool binary;
};

struct report_options {
	const struct report_format *format;
	struct render_options render;
	struct filter filter;
	char *const *paths; /* ends with NULL */
	bool help;
};

extern const char report_help[];

/* On failure the reason has been printed. Clear the options either way. */
int report_options_parse(int argc, char **argv, struct report_options *out);
void report_options_clear(struct report_options *options);
