/* What `top` knows: records added up by loop and by group, and copies of that to draw from. */
#pragma once

#include "output/top/timeline.h"
#include "stall/group.h"

struct loop_view {
	uint64_t id;
	char *name;
	char *cgroup;
	enum wait_kind wait;
	double rate; /* iterations a second */
	double busy; /* from 0 to 1 */
	uint64_t p99_ns;
	uint64_t stalls;
	uint64_t stalled_ns; /* how long it has been stalled now, or 0 */
	struct stall *worst;
	struct history history;
};

/* Everything in it is its own. */
struct scene {
	bool live;
	char *host;
	uint64_t threshold_ns;
	struct timeline timeline;
	GArray *loops; /* of struct loop_view */
	GPtrArray *open_stalls; /* with their durations brought up to date */
	GArray *groups; /* of struct group, the largest first */
	struct group_total total;
	uint64_t iterations;
	uint64_t lost;
};

struct model;

/* Live, it describes the last few seconds, from pulses. Otherwise all the stats count. */
struct model *model_new(bool live);
void model_free(struct model *model);
struct sink *model_sink(struct model *model);

/* From any thread. The times are the present, on the monotonic clock and since the epoch. */
struct scene *model_scene(struct model *model, uint64_t now_ns, uint64_t time_ns);
void scene_free(struct scene *scene); /* takes NULL */
