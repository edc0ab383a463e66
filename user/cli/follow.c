/* `loopwatch`: prints stalls as they happen. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/invocation.h"
#include "cli/session.h"

static const struct usage usage = {
	.place = IN_FOLLOW,
	.introduction =
		"Usage: loopwatch [OPTIONS]                print stalls as they happen\n"
		"       loopwatch top [OPTIONS | FILE]     full-screen view, live or of a recording\n"
		"       loopwatch run [OPTIONS] -- CMD...  start CMD with the agent, and watch it\n"
		"       loopwatch report FILE...           read recordings; needs no root\n"
		"       loopwatch daemon [--config FILE]   run as a service\n"
		"       loopwatch doctor [-p PID]          what works here, and how to fix the rest\n"
		"       loopwatch [COMMAND] --help, loopwatch --version\n"
		"\n"
		"Finds the code that holds up a server's event loop, and says why it does.\n"
		"Targets add up, and include their children. With none, every server is watched.\n",
	.examples =
		"  sudo loopwatch                           watch every server, until Ctrl-C\n"
		"  sudo loopwatch --port 8080 -t 5ms        one server, at a tighter threshold\n"
		"  sudo loopwatch --unit api -o night.zst   keep a recording for 'report'\n"
		"  sudo loopwatch -p 4121 -d 30s --json     records for a script\n",
};

static int follow(struct invocation *invocation)
{
	struct session session = { .stream_fd = STDOUT_FILENO };
	int err;

	if (invocation_finish(invocation) < 0)
		return EXIT_USAGE;
	err = signals_open() ?: session_open(&session, invocation->settings);
	while (!err && session_wait(&session, EVENTS_THAT_END, -1) == EVENT_NONE)
		;
	return session_close(&session, err);
}

int follow_main(int argc, char **argv)
{
	return invoke(&usage, argc, argv, follow);
}
