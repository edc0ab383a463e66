/*
 * Stalls as a person reads them. What is printed depends on the records alone, never on the
 * clock, so a recording reads as it did live.
 */
#include <string.h>

#include "base/clock.h"
#include "output/describe.h"
#include "output/renderer.h"
#include "output/text/palette.h"
#include "output/text/summary.h"

/* A group gets this many lines at will, and after them one in each quiet period. */
#define FREE_LINES 6
#define QUIET_MS 10000
/* A stall that has lasted this long may never end, so its stack is not kept for its end. */
#define LONG_STALL_NS NS_PER_S

struct text {
	struct renderer renderer;
	struct render_options options;
	struct palette ink;
	struct groups *seen; /* by culprit: decides what is a repeat */
	struct groups *ranked; /* NULL if the summary ranks `seen` */
	GHashTable *announced; /* ids of open stalls that were shown; their end must be too */
	struct phrase date;
	bool started;
	bool in_list; /* the last thing printed was one of a run of single lines */
	GString *out; /* for the length of a call */
};

static void put_start(struct text *text, const struct start *start)
{
	if (text->started)
		return;
	text->started = true;
	if (start->loops)
		g_string_append_printf(text->out, "Watching %s in %s.",
				       describe_quantity(start->loops, "loop").text,
				       describe_quantity(start->processes, "process").text);
	else
		g_string_append(text->out, "Watching for loops.");
	g_string_append_printf(text->out, " Threshold %s.\n",
			       describe_duration(start->threshold_ns).text);
}

static void put_line(const char *label, const char *line, void *arg)
{
	struct text *text = arg;
	const struct palette *ink = &text->ink;

	g_string_append_printf(text->out, "  %s%-*s%s %s%s%s\n", ink->dim, DESCRIBE_LABEL_WIDTH,
			       label, ink->plain, strcmp(label, "in") ? "" : ink->bold, line,
			       ink->plain);
}

static void put_date(struct text *text, uint64_t time_ns)
{
	struct phrase date = describe_date(time_ns);

	if (!strcmp(date.text, text->date.text))
		return;
	text->date = date;
	g_string_append_printf(text->out, "%s%s%s\n", text->ink.dim, date.text, text->ink.plain);
}

/* Leaves the line open. */
static void put_heading(struct text *text, const struct stall *stall)
{
	g_autofree char *thread = describe_thread(stall->comm, stall->pid, stall->tid);
	g_autofree char *cause = describe_cause(stall);
	const struct palette *ink = &text->ink;

	put_date(text, stall->time_ns);
	g_string_append_printf(text->out, "%s  %s%s  %sstalled %s%s  %s",
			       describe_clock(stall->time_ns).text, thread,
			       stall->spare ? " (spare)" : "",
			       stall->state == STALL_OPEN ? ink->yellow : ink->red,
			       describe_length(stall).text, ink->plain, cause);
}

static void put_in_full(struct text *text, const struct stall *stall)
{
	g_string_append_c(text->out, '\n');
	put_heading(text, stall);
	g_string_append_c(text->out, '\n');
	describe_stall(stall, PART_ALL, put_line, text);
	text->in_list = false;
}

static void put_in_brief(struct text *text, const struct stall *stall, const struct group *group)
{
	bool open = stall->state == STALL_OPEN;

	if (!text->in_list)
		g_string_append_c(text->out, '\n');
	text->in_list = true;
	put_heading(text, stall);
	if (stall->culprit) {
		g_autofree char *function = describe_function(stall->culprit);

		g_string_append_printf(text->out, "  in %s", function);
	}
	if (!open && group->count > 1)
		g_string_append_printf(text->out, "  %s(%s, %s in all)%s", text->ink.dim,
				       describe_quantity(group->count, "time").text,
				       describe_duration(group->total_ns).text, text->ink.plain);
	g_string_append_c(text->out, '\n');
	if (!open || stall->remedies.kill.present)
		describe_stall(stall, PART_REMEDIES, put_line, text);
}

/* Spends one of the group's lines, if it has one. */
static bool take_line(struct group *group, const struct stall *stall)
{
	uint64_t now_ms = stall->time_ns / NS_PER_MS + stall->duration_ns / NS_PER_MS;
	uint64_t last_ms = group->shown.time_ms;

	if (group->shown.lines >= FREE_LINES &&
	    MAX(now_ms, last_ms) - MIN(now_ms, last_ms) < QUIET_MS)
		return false;
	group->shown.lines++;
	group->shown.time_ms = now_ms;
	return true;
}

static void put_open(struct text *text, const struct stall *stall, struct group *group)
{
	void *id = GSIZE_TO_POINTER(stall->id);
	bool is_long = stall->duration_ns >= LONG_STALL_NS;

	if (is_long && !group->shown.in_full) {
		group->shown.in_full = true;
		put_in_full(text, stall);
	} else if (g_hash_table_contains(text->announced, id) ||
		   ((is_long || !group->shown.in_full) && take_line(group, stall))) {
		put_in_brief(text, stall, group);
	} else {
		return;
	}
	g_hash_table_add(text->announced, id);
}

static void put_finished(struct text *text, const struct stall *stall, struct group *group)
{
	bool announced = g_hash_table_remove(text->announced, GSIZE_TO_POINTER(stall->id));

	if (!group->shown.in_full) {
		group->shown.in_full = true;
		take_line(group, stall);
		put_in_full(text, stall);
	} else if (group->count == 1) {
		/* Its stack was shown while it was open, but only its end tells all the facts. */
		put_in_brief(text, stall, group);
		describe_stall(stall, PART_FACTS, put_line, text);
		text->in_list = false;
	} else if (announced || stall->remedies.kill.present || take_line(group, stall)) {
		put_in_brief(text, stall, group);
	}
}

static void put_stall(struct text *text, const struct stall *stall)
{
	struct group *group = groups_add(text->seen, stall);

	if (text->ranked)
		groups_add(text->ranked, stall);
	if (stall->state == STALL_OPEN)
		put_open(text, stall, group);
	else
		put_finished(text, stall, group);
}

/* A summary covers one watch, and another may follow. */
static void reset(struct text *text)
{
	enum group_by by = text->options.by;

	groups_free(text->seen);
	groups_free(text->ranked);
	text->seen = groups_new(GROUP_BY_CULPRIT);
	text->ranked = by == GROUP_BY_CULPRIT ? NULL : groups_new(by);
	g_hash_table_remove_all(text->announced);
	text->started = false;
	text->in_list = false;
}

static void text_render(struct renderer *renderer, const struct record *record, GString *out)
{
	struct text *text = (struct text *)renderer;

	text->out = out;
	if (record->type == RECORD_START) {
		put_start(text, record->start);
	} else if (record->type == RECORD_STALL) {
		put_stall(text, record->stall);
	} else if (record->type == RECORD_SUMMARY) {
		g_string_append_c(out, '\n');
		text_summary(record->summary, text->ranked ?: text->seen, &text->options, out);
		reset(text);
	}
}

static void text_free(struct renderer *renderer)
{
	struct text *text = (struct text *)renderer;

	groups_free(text->seen);
	groups_free(text->ranked);
	g_hash_table_destroy(text->announced);
	g_free(text);
}

struct renderer *text_renderer_new(const struct render_options *options)
{
	struct text *text = g_new0(struct text, 1);

	text->renderer = (struct renderer){ text_render, text_free };
	text->options = *options;
	text->ink = palette_for(options->color);
	text->announced = g_hash_table_new(NULL, NULL);
	reset(text);
	return &text->renderer;
}
