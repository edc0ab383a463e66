#include "output/text/summary.h"

#include <string.h>

#include "output/advice.h"
#include "output/describe.h"
#include "output/text/palette.h"

/* TOTAL, COUNT and WORST. */
#define FIGURES "  %7s  %7s  %7s  "

static const char *const loss_nouns[LOSS_COUNT] = {
	[LOSS_STALLS] = "stall",
	[LOSS_SAMPLES] = "stack sample",
	[LOSS_THREADS] = "unwatched thread",
	[LOSS_PROCESSES] = "unwatched process",
	[LOSS_OUTPUT] = "unwritten record",
};

static void put_losses(const uint64_t *lost, GString *out)
{
	bool any = false;

	for (unsigned int i = 0; i < LOSS_COUNT; i++) {
		if (!lost[i])
			continue;
		g_string_append_printf(out, "%s%s", any ? ", " : "Lost: ",
				       describe_quantity(lost[i], loss_nouns[i]).text);
		any = true;
	}
	g_string_append(out, any ? ".\n" : "Nothing lost.\n");
}

static void put_totals(const struct summary *summary, struct group_total stalls, GString *out)
{
	const struct loop_summary *total = &summary->total;

	g_string_append(out, describe_quantity(total->iterations, "iteration").text);
	if (summary->duration_ns)
		g_string_append_printf(out, " in %s", describe_duration(summary->duration_ns).text);
	if (total->p99_ns)
		g_string_append_printf(out, ", p99 %s", describe_duration(total->p99_ns).text);
	if (stalls.count)
		g_string_append_printf(out, ". %s, %s in all. ",
				       describe_quantity(stalls.count, "stall").text,
				       describe_duration(stalls.total_ns).text);
	else
		g_string_append(out, ". No stalls. ");
	put_losses(summary->lost, out);

	if (total->ignored)
		g_string_append_printf(out, "%s ignored (--ignore).\n",
				       describe_quantity(total->ignored, "stall").text);
	if (summary->unreported_loops)
		g_string_append_printf(out, "Left out: %s that served one client only (--all).\n",
				       describe_quantity(summary->unreported_loops, "loop").text);
}

static const char *group_cause(const struct group *group)
{
	return group->mixed_causes ? "mixed" : cause_names[group->worst->cause];
}

static void put_group(const struct group *group, int cause_width, const struct palette *ink,
		      GString *out)
{
	g_autofree char *where = describe_group(group);

	g_string_append_printf(out, FIGURES "%-*s  %s%s%s\n",
			       describe_duration(group->total_ns).text,
			       describe_count(group->count).text,
			       describe_duration(group->worst->duration_ns).text, cause_width,
			       group_cause(group), ink->bold, where, ink->plain);
	if (!group->mixed_causes)
		g_string_append_printf(out, "    %s%s%s\n", ink->dim, advice_for(group->worst),
				       ink->plain);
}

static void put_ranking(const struct groups *groups, const struct render_options *options,
			GString *out)
{
	g_autoptr(GPtrArray) ranked = groups_ranked(groups);
	struct palette ink = palette_for(options->color);
	struct group_total rest = groups_total(groups);
	unsigned int rows = MIN(ranked->len, options->top);
	int cause_width = strlen("CAUSE");

	for (unsigned int i = 0; i < rows; i++)
		cause_width = MAX(cause_width, (int)strlen(group_cause(ranked->pdata[i])));
	g_string_append_printf(out, "%s" FIGURES "%-*s  WHERE%s\n", ink.bold, "TOTAL", "COUNT",
			       "WORST", cause_width, "CAUSE", ink.plain);
	for (unsigned int i = 0; i < rows; i++) {
		const struct group *group = ranked->pdata[i];

		put_group(group, cause_width, &ink, out);
		rest.count -= group->count;
		rest.total_ns -= group->total_ns;
	}
	if (rest.count)
		g_string_append_printf(out, FIGURES "%-*s  (all others)\n",
				       describe_duration(rest.total_ns).text,
				       describe_count(rest.count).text, "", cause_width, "");
}

void text_summary(const struct summary *summary, const struct groups *groups,
		  const struct render_options *options, GString *out)
{
	struct group_total stalls = groups_total(groups);

	put_totals(summary, stalls, out);
	if (stalls.count)
		put_ranking(groups, options, out);
}
