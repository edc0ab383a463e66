#include "cli/invocation.h"

#include <errno.h>
#include <stdio.h>

#include "base/diag.h"
#include "cli/args.h"
#include "cli/commands.h"

#define FIRST_LONG_ONLY 256

static int val_of(const struct option_spec *spec)
{
	return spec->letter ?: FIRST_LONG_ONLY + (int)(spec - option_specs);
}

static const struct option_spec *spec_of(int val)
{
	const struct option_spec *spec = option_specs;

	while (val_of(spec) != val)
		spec++;
	return spec;
}

static struct option *getopt_table(enum place place)
{
	GArray *table = g_array_new(TRUE, TRUE, sizeof(struct option));
	struct option option = { "help", no_argument, NULL, 'h' };

	g_array_append_val(table, option);
	for (const struct option_spec *spec = option_specs; spec->name; spec++) {
		option = (struct option){ spec->name, spec->argument != NULL, NULL, val_of(spec) };
		if (spec->places & place)
			g_array_append_val(table, option);
	}
	return (struct option *)g_array_free(table, FALSE);
}

static int print_help(const struct usage *usage)
{
	printf("%s\nOptions:\n", usage->introduction);
	for (const struct option_spec *spec = option_specs; spec->name; spec++) {
		g_autofree char *form = g_strjoin(" ", spec->name, spec->argument, NULL);
		const char letter[] = { '-', spec->letter, ',', '\0' };

		if (spec->places & usage->place)
			printf("  %3s --%-20s %s\n", spec->letter ? letter : "", form, spec->help);
	}
	printf("\nExamples:\n%s", usage->examples);
	return EXIT_SUCCESS;
}

static int take_option(struct invocation *invocation, const struct option_spec *spec)
{
	struct option_value given = { spec, spec->argument ? optarg : "yes" };

	g_array_append_val(invocation->given, given);
	return args_check(option_set(spec, invocation->settings, given.value));
}

static int parse_and_call(const struct usage *usage, int argc, char **argv,
			  struct invocation *invocation, int (*command)(struct invocation *))
{
	g_autofree struct option *table = getopt_table(usage->place);
	int val;

	while ((val = args_next(usage->command, argc, argv, table)) != ARGS_END) {
		if (val == 'h')
			return print_help(usage);
		if (val == ARGS_BAD || take_option(invocation, spec_of(val)) < 0)
			return EXIT_USAGE;
	}
	invocation->operands = argv + optind;
	return command(invocation);
}

int invoke(const struct usage *usage, int argc, char **argv,
	   int (*command)(struct invocation *invocation))
{
	struct invocation invocation = {
		.settings = settings_new(),
		.given = g_array_new(FALSE, FALSE, sizeof(struct option_value)),
	};
	int status = parse_and_call(usage, argc, argv, &invocation, command);

	settings_unref(invocation.settings);
	g_array_unref(invocation.given);
	return status;
}

static int refuse_operand(const char *word)
{
	if (g_ascii_string_to_unsigned(word, 10, 1, G_MAXINT, NULL, NULL))
		return diag_error(
			-EINVAL,
			"unexpected argument '%s'. Give processes as -p PID,PID and a port as --port.",
			word);
	return diag_error(
		-EINVAL,
		"unexpected argument '%s'. A command comes first: top, run, report, daemon or doctor. Give a process's name as --comm.",
		word);
}

int invocation_finish(struct invocation *invocation)
{
	/* A config file may yet supply the targets. */
	const char *problem =
		invocation->settings->config ? NULL : settings_rule_problem(invocation->settings);

	if (*invocation->operands)
		return refuse_operand(*invocation->operands);
	if (problem)
		return diag_error(-EINVAL, "%s.", problem);
	settings_finish(invocation->settings);
	return 0;
}
