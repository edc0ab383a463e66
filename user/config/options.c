#include "config/options.h"

#include <loopwatch_block.h>

#include "base/clock.h"
#include "base/parse.h"
#include "output/output.h"

#define MAX_SPARES 63
_Static_assert(MAX_SPARES == LOOPWATCH_BLOCK_THREADS - 1, "the agent's limit");

static void append_string(char ***list, char *text)
{
	unsigned int count = *list ? g_strv_length(*list) : 0;

	*list = g_renew(char *, *list, count + 2);
	(*list)[count] = text;
	(*list)[count + 1] = NULL;
}

static const char *replace_string(char **field, const char *value)
{
	g_free(*field);
	*field = g_strdup(value);
	return NULL;
}

static const char *select_number(struct settings *settings, enum selector_kind kind,
				 const char *word)
{
	struct selector selector = { .kind = kind };
	const char *problem = kind == SELECT_PID ? parse_pid(word, (pid_t *)&selector.number) :
						   parse_port(word, &selector.number);

	if (!problem)
		settings_select(settings, selector);
	return problem;
}

static const char *select_numbers(struct settings *settings, enum selector_kind kind,
				  const char *list)
{
	g_auto(GStrv) words = split_list(list);
	const char *problem = NULL;

	for (char **word = words; *word && !problem; word++)
		problem = select_number(settings, kind, *word);
	return problem;
}

static const char *select_text(struct settings *settings, enum selector_kind kind, const char *text)
{
	settings_select(settings, (struct selector){ .kind = kind, .text = g_strdup(text) });
	return NULL;
}

static const char *set_pid(struct settings *settings, const char *value)
{
	return select_numbers(settings, SELECT_PID, value);
}

static const char *set_port(struct settings *settings, const char *value)
{
	return select_numbers(settings, SELECT_PORT, value);
}

static const char *set_comm(struct settings *settings, const char *value)
{
	return select_text(settings, SELECT_COMM, value);
}

static const char *set_cgroup(struct settings *settings, const char *value)
{
	return select_text(settings, SELECT_CGROUP, value);
}

static const char *set_unit(struct settings *settings, const char *value)
{
	return select_text(settings, SELECT_UNIT, value);
}

static const char *set_container(struct settings *settings, const char *value)
{
	return select_text(settings, SELECT_CONTAINER, value);
}

static const char *parse_a_millisecond_or_more(const char *value, uint64_t *ns)
{
	const char *problem = parse_duration(value, ns);

	return problem || *ns >= NS_PER_MS ? problem : "Give 1ms or more";
}

static const char *set_threshold(struct settings *settings, const char *value)
{
	return parse_a_millisecond_or_more(value, &settings->rule->threshold_ns);
}

static const char *set_duration(struct settings *settings, const char *value)
{
	return parse_a_millisecond_or_more(value, &settings->duration_ns);
}

static const char *set_kill_after(struct settings *settings, const char *value)
{
	if (g_ascii_strcasecmp(value, "never") != 0)
		return parse_a_millisecond_or_more(value, &settings->rule->kill_after_ns);
	settings->rule->kill_after_ns = 0;
	return NULL;
}

static const char *set_ignore(struct settings *settings, const char *value)
{
	append_string(&settings->rule->ignore, g_strdup(value));
	return NULL;
}

/* It need not exist here: it is a path as the target sees it. */
static const char *set_app_root(struct settings *settings, const char *value)
{
	char *typed = g_canonicalize_filename(value, NULL), resolved[PATH_MAX];

	append_string(&settings->rule->app_roots, typed);
	/* Node and the kernel name files by where a link leads, and Python as it was told. */
	if (realpath(typed, resolved) && !g_str_equal(typed, resolved))
		append_string(&settings->rule->app_roots, g_strdup(resolved));
	return NULL;
}

static const char *set_debug_dir(struct settings *settings, const char *value)
{
	if (!g_file_test(value, G_FILE_TEST_IS_DIR))
		return "Give a directory that exists";
	append_string(&settings->debug_dirs, g_canonicalize_filename(value, NULL));
	return NULL;
}

static const char *set_all(struct settings *settings, const char *value)
{
	return parse_bool(value, &settings->rule->all);
}

static const char *set_shed(struct settings *settings, const char *value)
{
	return parse_bool(value, &settings->rule->shed);
}

static const char *set_no_shed(struct settings *settings, const char *value)
{
	const char *problem = set_shed(settings, value);

	settings->rule->shed = !settings->rule->shed;
	return problem;
}

static const char *set_steer(struct settings *settings, const char *value)
{
	return parse_bool(value, &settings->rule->steer);
}

static const char *set_json(struct settings *settings, const char *value)
{
	return parse_bool(value, &settings->json);
}

static const char *set_fail_on_stall(struct settings *settings, const char *value)
{
	return parse_bool(value, &settings->fail_on_stall);
}

static const char *set_check(struct settings *settings, const char *value)
{
	return parse_bool(value, &settings->check);
}

static const char *set_output(struct settings *settings, const char *value)
{
	if (g_str_equal(value, "-"))
		return "Name a file. For records on standard output, use --json";
	return replace_string(&settings->output, value);
}

static const char *set_config(struct settings *settings, const char *value)
{
	return replace_string(&settings->config, value);
}

static const char *set_budget(struct settings *settings, const char *value)
{
	const char *problem = parse_size(value, &settings->budget_bytes);

	if (!problem && settings->budget_bytes < OUTPUT_MIN_BUDGET_BYTES)
		return "Give 64K or more, with its unit, such as 500M";
	return problem;
}

static const char *set_metrics(struct settings *settings, const char *value)
{
	g_autofree char *host = NULL;
	unsigned int port;
	const char *problem = parse_address(value, &host, &port);

	return problem ? problem : replace_string(&settings->metrics, value);
}

static const char *set_adapter(struct settings *settings, const char *value)
{
	if (!g_str_equal(value, "libevent") && !g_str_equal(value, "off"))
		return "Give libevent or off";
	return replace_string(&settings->adapter, value);
}

static const char *set_spares(struct settings *settings, const char *value)
{
	if (!g_ascii_string_to_unsigned(value, 10, 0, MAX_SPARES, NULL, NULL))
		return "Give a number from 0 to " G_STRINGIFY(MAX_SPARES);
	return replace_string(&settings->spares, value);
}

#define IN_COMMANDS (IN_FOLLOW | IN_TOP | IN_RUN | IN_DAEMON)
#define FOR_WATCH (IN_COMMANDS | IN_FILE)
#define FOR_RULE (FOR_WATCH | IN_SECTION)
#define FOR_TARGET (FOR_RULE & ~IN_RUN)

const struct option_spec option_specs[] = {
	{ "pid", 'p', FOR_TARGET, "PID[,PID]", set_pid, "target: these processes" },
	{ "comm", 0, FOR_TARGET, "NAME", set_comm, "target: processes of this name" },
	{ "port", 0, FOR_TARGET, "PORT", set_port, "target: whatever listens on this port" },
	{ "cgroup", 0, FOR_TARGET, "PATH", set_cgroup, "target: this cgroup and those below it" },
	{ "unit", 0, FOR_TARGET, "NAME", set_unit, "target: this systemd unit" },
	{ "container", 0, FOR_TARGET, "ID", set_container, "target: this container" },
	{ "all", 0, FOR_TARGET, NULL, set_all, "with no target, also loops with only one client" },
	{ "threshold", 't', FOR_RULE, "TIME", set_threshold,
	  "a longer iteration is a stall (default " G_STRINGIFY(DEFAULT_THRESHOLD_MS) "ms)" },
	{ "duration", 'd', IN_COMMANDS, "TIME", set_duration, "stop after this long" },
	{ "ignore", 0, FOR_RULE, "PATTERN", set_ignore,
	  "do not report stalls under a matching function" },
	{ "app-root", 0, FOR_RULE, "DIR", set_app_root, "where the application's own code is" },
	{ "debug-dir", 0, FOR_WATCH, "DIR", set_debug_dir, "where else debug files are" },
	{ "json", 0, FOR_WATCH & ~IN_TOP, NULL, set_json, "print JSON Lines instead of text" },
	{ "output", 'o', FOR_WATCH, "FILE", set_output, "also write a recording" },
	{ "budget", 0, IN_DAEMON | IN_FILE, "SIZE", set_budget,
	  "rotate recordings within this size (default " G_STRINGIFY(DEFAULT_BUDGET_MB) "M)" },
	{ "metrics", 0, FOR_WATCH, "[HOST:]PORT", set_metrics,
	  "serve Prometheus metrics (default host 127.0.0.1)" },
	{ "fail-on-stall", 0, IN_COMMANDS, NULL, set_fail_on_stall, "exit 3 if there was a stall" },
	{ "shed", 0, IN_RUN, "libevent|off", set_adapter,
	  "declare the program safe to shed, or forbid it" },
	{ "spares", 0, IN_RUN, "N", set_spares, "most spare threads per loop (default 4)" },
	{ "shed", 0, IN_FILE | IN_SECTION, NULL, set_shed, NULL },
	{ "no-shed", 0, FOR_RULE, NULL, set_no_shed, "never signal an agent" },
	{ "steer", 0, FOR_RULE, NULL, set_steer, "send new connections past stalled workers" },
	{ "kill-after", 0, FOR_RULE, "TIME", set_kill_after,
	  "end a process whose loop is stuck this long" },
	{ "config", 'c', IN_DAEMON, "FILE", set_config, "read this file, and again on SIGHUP" },
	{ "check", 0, IN_DAEMON, NULL, set_check, "print what would be watched, and exit" },
	{},
};

const struct option_spec *option_find(const char *name, unsigned int places)
{
	for (const struct option_spec *spec = option_specs; spec->name; spec++)
		if (spec->places & places && g_str_equal(spec->name, name))
			return spec;
	return NULL;
}

const char *option_set(const struct option_spec *spec, struct settings *settings, const char *value)
{
	return *value ? spec->set(settings, value) : "It is empty: give a value, or leave it out";
}
