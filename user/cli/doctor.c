/* `loopwatch doctor`: what works on this kernel and target, and how to fix the rest. */
#include "cli/doctor.h"

#include <errno.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/diag.h"
#include "base/parse.h"
#include "base/printable.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "probe/features.h"
#include "probe/targets_match.h"

#define VERDICT_WIDTH 8

static const char help[] =
	"Usage: loopwatch doctor [-p PID]\n"
	"\n"
	"Says what works on this kernel with these privileges, and how to fix the rest.\n"
	"Exits with 1 if something that watching needs is missing.\n"
	"\n"
	"Options:\n"
	"  -p, --pid PID  also report that process's loops, symbols and agent\n"
	"  -h, --help     show this help\n"
	"\n"
	"Examples:\n"
	"  loopwatch doctor               what this user may do\n"
	"  sudo loopwatch doctor -p 4121  why a server shows no loop, or no names\n";

struct request {
	pid_t pid; /* or 0 */
	bool help;
};

void doctor_say(enum verdict verdict, const char *format, ...)
{
	static const char *const words[] = { "ok", "limited", "MISSING", "unknown" };
	g_autofree char *line = NULL;
	va_list args;

	va_start(args, format);
	line = printable_vformat(format, args);
	va_end(args);
	printf("  %-*s %s\n", VERDICT_WIDTH, words[verdict], line);
}

void doctor_advise(const char *advice)
{
	g_autofree char *line = printable(advice);

	printf("  %-*s %s\n", VERDICT_WIDTH, "", line);
}

static void report_feature(const struct feature *feature, void *can_watch)
{
	if (feature->present) {
		doctor_say(VERDICT_OK, "%s", feature->name);
		return;
	}
	doctor_say(feature->required ? VERDICT_MISSING : VERDICT_LIMITED, "%s", feature->name);
	doctor_advise(feature->advice);
	if (feature->required)
		*(bool *)can_watch = false;
}

/* Returns whether watching is possible. */
static bool report_machine(void)
{
	struct utsname machine;
	bool can_watch = true;

	uname(&machine);
	printf("Linux %s on %s\n", machine.release, machine.machine);
	features_probe(report_feature, &can_watch);
	return can_watch;
}

static int check_process(pid_t pid)
{
	struct matcher *matcher = NULL;
	int err = matcher_open(&(struct selector){ .kind = SELECT_PID, .number = pid }, &matcher);

	matcher_close(matcher);
	return err;
}

static int parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = { { "pid", required_argument, NULL, 'p' },
						 { "help", no_argument, NULL, 'h' },
						 {} };
	int option;

	while ((option = args_next("doctor", argc, argv, options)) != ARGS_END) {
		if (option == 'h')
			request->help = true;
		else if (option == 'p' && request->pid)
			return args_check("Give one process at a time");
		else if (option != 'p' || args_check(parse_pid(optarg, &request->pid)))
			return -EINVAL;
	}
	if (optind < argc)
		return diag_error(-EINVAL, "unexpected argument '%s'. Name a process with -p PID.",
				  argv[optind]);
	return 0;
}

int doctor_main(int argc, char **argv)
{
	struct request request = {};
	bool can_watch;

	if (parse(argc, argv, &request))
		return EXIT_USAGE;
	if (request.help) {
		fputs(help, stdout);
		return EXIT_SUCCESS;
	}
	/* Diagnostics then fall into place among the lines of the report. */
	setlinebuf(stdout);
	can_watch = report_machine();
	if (procfs_check())
		return EXIT_FAILURE;
	if (request.pid && (check_process(request.pid) || doctor_examine(request.pid, can_watch)))
		return EXIT_FAILURE;
	return can_watch ? EXIT_SUCCESS : EXIT_FAILURE;
}
