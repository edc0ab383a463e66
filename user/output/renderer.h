/* Formats: each turns records into bytes, and does no I/O. */
#pragma once

#include "stall/group.h"

#define RENDER_DEFAULT_TOP 20

struct render_options {
	enum group_by by; /* how a summary ranks stalls */
	unsigned int top; /* how many groups it lists */
	bool color;
};

struct renderer {
	/* Appends what there is to say now. Some formats say nothing before the summary. */
	void (*render)(struct renderer *renderer, const struct record *record, GString *out);
	void (*free)(struct renderer *renderer);
};

/* The defaults for output to `fd`: colour only on a terminal, and never with NO_COLOR. */
struct render_options render_options_for(int fd);

struct renderer *text_renderer_new(const struct render_options *options);
struct renderer *json_renderer_new(const struct render_options *options);
struct renderer *folded_renderer_new(const struct render_options *options);
struct renderer *pprof_renderer_new(const struct render_options *options);
struct renderer *svg_renderer_new(const struct render_options *options);
