/* `loopwatch report`: recordings, through the renderers that a live watch uses. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/diag.h"
#include "cli/commands.h"
#include "cli/report_options.h"
#include "output/recording/progress.h"
#include "output/replay.h"
#include "output/write_all.h"

/* Unlike a watch, a report can wait for its reader, and so drops nothing. */
struct printer {
	struct sink sink;
	struct renderer *renderer;
	GString *rendered;
	bool shares_terminal; /* with the progress line */
	int error;
};

static void print(struct sink *sink, const struct record *record)
{
	struct printer *printer = (struct printer *)sink;
	GString *rendered = g_string_truncate(printer->rendered, 0);

	if (printer->error)
		return;
	printer->renderer->render(printer->renderer, record, rendered);
	if (!rendered->len)
		return;
	if (printer->shares_terminal)
		progress_clear();
	printer->error = write_all(STDOUT_FILENO, rendered->str, rendered->len);
}

static int report(const struct report_options *options)
{
	struct printer printer = {
		.sink.write = print,
		.renderer = options->format->renderer_new(&options->render),
		.rendered = g_string_new(NULL),
		.shares_terminal = isatty(STDOUT_FILENO),
	};
	int err;

	/* Ends at once and quietly in `loopwatch report | head`. */
	signal(SIGPIPE, SIG_DFL);
	err = replay_files(options->paths, &options->filter, &printer.sink);
	if (printer.error)
		diag("cannot write the report: %s. Make room, or send it elsewhere.",
		     g_strerror(-printer.error));
	printer.renderer->free(printer.renderer);
	g_string_free(printer.rendered, TRUE);
	return err ?: printer.error;
}

int report_main(int argc, char **argv)
{
	struct report_options options;
	int status = EXIT_SUCCESS;

	if (report_options_parse(argc, argv, &options))
		status = EXIT_USAGE;
	else if (options.help)
		fputs(report_help, stdout);
	else if (report(&options))
		status = EXIT_FAILURE;
	report_options_clear(&options);
	return status;
}
