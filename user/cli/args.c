#include "cli/args.h"

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

#include "base/diag.h"

/* Global, like the rest of getopt's state. */
static const char *current_name;

static char *short_options(const char *command, const struct option *options)
{
	/* What follows the first operand is for the command that is run, or for a mistyped one. */
	GString *letters = g_string_new(!command || g_str_equal(command, "run") ? "+:" : ":");

	for (; options->name; options++)
		if (options->val <= 'z' && g_ascii_isalpha(options->val))
			g_string_append_printf(letters, "%c%s", options->val,
					       options->has_arg ? ":" : "");
	return g_string_free(letters, FALSE);
}

static const struct option *find_option(const struct option *options, int val)
{
	for (; options->name; options++)
		if (options->val == val)
			return options;
	return NULL;
}

/* The options that `word` is short for, if any. */
static char *spellings_of(const char *word, const struct option *options)
{
	g_autofree char *start = g_strndup(word + 2, strcspn(word + 2, "="));
	GString *names = g_string_new(NULL);

	for (; options->name; options++)
		if (g_str_has_prefix(options->name, start))
			g_string_append_printf(names, "%s--%s", names->len ? " or " : "",
					       options->name);
	return g_string_free(names, !names->len);
}

static void explain(const char *command, const char *word, const struct option *options)
{
	const struct option *option = find_option(options, optopt);
	g_autofree char *spellings = optopt ? NULL : spellings_of(word, options);
	g_autofree char *help = g_strjoin(" ", "loopwatch", command, NULL);

	if (option)
		diag("--%s %s. See '%s --help'.", option->name,
		     option->has_arg ? "needs a value" : "takes no value", help);
	else if (optopt)
		diag("unknown option -%c. See '%s --help'.", optopt, help);
	else if (spellings)
		diag("%s is ambiguous. Write %s.", word, spellings);
	else
		diag("unknown option %s. See '%s --help'.", word, help);
}

int args_next(const char *command, int argc, char **argv, const struct option *options)
{
	g_autofree char *letters = short_options(command, options);
	int val = getopt_long(argc, argv, letters, options, NULL);

	if (val == '?' || val == ':') {
		explain(command, argv[optind - 1], options);
		return ARGS_BAD;
	}
	if (val != ARGS_END)
		current_name = find_option(options, val)->name;
	return val;
}

int args_check(const char *problem)
{
	if (!problem)
		return 0;
	return diag_error(-EINVAL, "bad --%s '%s'. %s.", current_name, optarg, problem);
}
