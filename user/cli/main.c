#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#include "base/diag.h"
#include "cli/commands.h"

static int version_main(int argc, char **argv)
{
	puts("loopwatch " LOOPWATCH_VERSION);
	return EXIT_SUCCESS;
}

static int help_main(int argc, char **argv);

static const struct {
	const char *name;
	int (*main)(int argc, char **argv);
} commands[] = {
	{ "top", top_main },	   { "run", run_main },		  { "report", report_main },
	{ "daemon", daemon_main }, { "doctor", doctor_main },	  { "help", help_main },
	{ "-V", version_main },	   { "--version", version_main },
};

static int dispatch(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(commands); i++)
		if (g_str_equal(argv[1], commands[i].name))
			return commands[i].main(argc - 1, argv + 1);
	return follow_main(argc, argv);
}

static int help_main(int argc, char **argv)
{
	if (argc > 1)
		return dispatch(3, (char *[]){ argv[0], argv[1], "--help", NULL });
	return follow_main(2, (char *[]){ argv[0], "--help", NULL });
}

/* Otherwise a file that is opened later would take a closed one's place, and get its text. */
static void fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
}

int main(int argc, char **argv)
{
	int status;

	fill_standard_descriptors();
	status = dispatch(argc, argv);
	if (fflush(stdout) != 0 && errno != EPIPE && status == EXIT_SUCCESS)
		return diag_error(EXIT_FAILURE, "cannot write the output: %m. Send it elsewhere.");
	return status;
}
