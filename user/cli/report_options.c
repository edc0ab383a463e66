#include "cli/report_options.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "base/parse.h"
#include "cli/args.h"

const char report_help[] =
	"Usage: loopwatch report [OPTIONS] [FILE...]\n"
	"\n"
	"Reads recordings, compressed or plain. With no FILE, or -, reads standard input.\n"
	"\n"
	"Output:\n"
	"  -f, --format FORMAT   text (the default), json, folded, pprof or svg\n"
	"      --json            the same as --format json\n"
	"      --by KEY          rank by culprit (the default), cause, resource or process\n"
	"      --top N           list this many groups in the summary (default 20)\n"
	"\n"
	"Filters:\n"
	"      --since TIME      a local time such as '2025-03-14 03:00', RFC 3339, or 2h for\n"
	"      --until TIME      two hours ago\n"
	"  -p, --pid PID         only these processes (repeatable, or a comma list)\n"
	"      --comm NAME       only processes of this name (repeatable)\n"
	"      --cause CAUSE     only these causes (repeatable, or a comma list)\n"
	"  -t, --threshold TIME  only stalls at least this long; also --min-duration\n"
	"\n"
	"Examples:\n"
	"  loopwatch report night.zst\n"
	"  loopwatch report --since 2h --cause network,dns --by resource night.zst\n"
	"  loopwatch report --format svg night.zst > stalls.svg\n"
	"  loopwatch report --format pprof night.zst > stalls.pb.gz\n";

static const struct report_format formats[] = {
	{ "text", text_renderer_new, false },	  { "json", json_renderer_new, false },
	{ "folded", folded_renderer_new, false }, { "pprof", pprof_renderer_new, true },
	{ "svg", svg_renderer_new, false },
};

enum {
	OPT_JSON = 256,
	OPT_BY,
	OPT_TOP,
	OPT_SINCE,
	OPT_UNTIL,
	OPT_COMM,
	OPT_CAUSE,
	OPT_MIN_DURATION,
};

static const struct option long_options[] = {
	{ "format", required_argument, NULL, 'f' },
	{ "json", no_argument, NULL, OPT_JSON },
	{ "by", required_argument, NULL, OPT_BY },
	{ "top", required_argument, NULL, OPT_TOP },
	{ "since", required_argument, NULL, OPT_SINCE },
	{ "until", required_argument, NULL, OPT_UNTIL },
	{ "pid", required_argument, NULL, 'p' },
	{ "comm", required_argument, NULL, OPT_COMM },
	{ "cause", required_argument, NULL, OPT_CAUSE },
	{ "threshold", required_argument, NULL, 't' },
	{ "min-duration", required_argument, NULL, OPT_MIN_DURATION },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static int find_name(const char *text, const char *const *names, int count)
{
	for (int i = 0; i < count; i++)
		if (!g_ascii_strcasecmp(text, names[i]))
			return i;
	return -1;
}

static const char *parse_format(const char *text, const struct report_format **format)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		if (!g_ascii_strcasecmp(text, formats[i].name)) {
			*format = &formats[i];
			return NULL;
		}
	}
	return "Use text, json, folded, pprof or svg";
}

static const char *parse_by(const char *text, enum group_by *by)
{
	int found = find_name(text, group_by_names, GROUP_BY_COUNT);

	if (found < 0)
		return "Use culprit, cause, resource or process";
	*by = found;
	return NULL;
}

static const char *parse_top(const char *text, unsigned int *top)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(text, 10, 1, GROUPS_MAX, &number, NULL))
		return "Use a number from 1 to " G_STRINGIFY(GROUPS_MAX);
	*top = number;
	return NULL;
}

static const char *parse_time(const char *text, uint64_t *time_ns)
{
	static const char *const omitted[] = { "", ":00", "T00:00:00" };
	g_autoptr(GTimeZone) local = g_time_zone_new_local();
	uint64_t ago_ns, now_ns = clock_read_ns(CLOCK_REALTIME);

	if (!parse_duration(text, &ago_ns) && ago_ns < now_ns) {
		*time_ns = now_ns - ago_ns;
		return NULL;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(omitted); i++) {
		g_autofree char *whole = g_strconcat(text, omitted[i], NULL);
		g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole, local);

		if (time) {
			/* Never 0, which would mean no limit. */
			*time_ns = CLAMP(g_date_time_to_unix(time), 1,
					 (int64_t)(INT64_MAX / NS_PER_S)) *
					   NS_PER_S +
				   g_date_time_get_microsecond(time) * NS_PER_US;
			return NULL;
		}
	}
	return "Use a time such as '2025-03-14 03:00' or 2025-03-14T03:00:00Z, or 2h for two hours ago";
}

static const char *add_pid(const char *text, struct filter *filter)
{
	pid_t pid;
	const char *problem = parse_pid(text, &pid);

	if (problem)
		return problem;
	if (!filter->pids)
		filter->pids = g_array_new(FALSE, FALSE, sizeof(pid));
	g_array_append_val(filter->pids, pid);
	return NULL;
}

static const char *add_cause(const char *text, struct filter *filter)
{
	int cause = find_name(text, cause_names, CAUSE_COUNT);

	if (cause < 0)
		return "Use cpu, gc, sleep, file, network, dns, pipe, child, lock, fault, kernel, runqueue, throttled, stopped, spin or unknown";
	filter->causes |= 1U << cause;
	return NULL;
}

static const char *add_comm(const char *text, struct filter *filter)
{
	if (!filter->comms)
		filter->comms = g_ptr_array_new();
	g_ptr_array_add(filter->comms, (char *)text);
	return NULL;
}

static const char *add_each(const char *list, struct filter *filter,
			    const char *(*add)(const char *text, struct filter *filter))
{
	g_auto(GStrv) items = split_list(list);
	const char *problem = NULL;

	for (char **item = items; *item && !problem; item++)
		problem = add(*item, filter);
	return problem;
}

static const char *apply(int option, const char *text, struct report_options *options)
{
	switch (option) {
	case 'f':
		return parse_format(text, &options->format);
	case OPT_JSON:
		return parse_format("json", &options->format);
	case OPT_BY:
		return parse_by(text, &options->render.by);
	case OPT_TOP:
		return parse_top(text, &options->render.top);
	case OPT_SINCE:
		return parse_time(text, &options->filter.since_ns);
	case OPT_UNTIL:
		return parse_time(text, &options->filter.until_ns);
	case 'p':
		return add_each(text, &options->filter, add_pid);
	case OPT_COMM:
		return add_comm(text, &options->filter);
	case OPT_CAUSE:
		return add_each(text, &options->filter, add_cause);
	case 't':
	case OPT_MIN_DURATION:
		return parse_duration(text, &options->filter.min_duration_ns);
	default:
		options->help = true;
		return NULL;
	}
}

static int check(const struct report_options *options, bool has_files)
{
	if (!has_files && isatty(STDIN_FILENO))
		return diag_error(-EINVAL, "no recording to read. Name a file, or pipe one in.");
	if (options->format->binary && isatty(STDOUT_FILENO))
		return diag_error(-EINVAL, "%s is not text. Redirect the output to a file.",
				  options->format->name);
	if (options->filter.until_ns && options->filter.until_ns <= options->filter.since_ns)
		return diag_error(-EINVAL, "--until is not after --since. Swap them.");
	return 0;
}

int report_options_parse(int argc, char **argv, struct report_options *out)
{
	static char *const standard_input[] = { "-", NULL };
	int option;

	*out = (struct report_options){ .format = formats,
					.render = render_options_for(STDOUT_FILENO) };
	while ((option = args_next("report", argc, argv, long_options)) != ARGS_END)
		if (option == ARGS_BAD || args_check(apply(option, optarg, out)))
			return -EINVAL;
	out->paths = optind < argc ? argv + optind : standard_input;
	return out->help ? 0 : check(out, optind < argc);
}

void report_options_clear(struct report_options *options)
{
	g_clear_pointer(&options->filter.pids, g_array_unref);
	g_clear_pointer(&options->filter.comms, g_ptr_array_unref);
}
