/* `loopwatch run`: starts a command with the agent preloaded, and watches it. */
#include <unistd.h>

#include "base/diag.h"
#include "cli/commands.h"
#include "cli/invocation.h"
#include "cli/session.h"
#include "launch/child.h"
#include "launch/preload.h"

/* How long what the command started has to follow it, before it is taken for a daemon. */
#define LINGER_MS 500

static const struct usage usage = {
	.command = "run",
	.place = IN_RUN,
	.introduction =
		"Usage: loopwatch run [OPTIONS] -- COMMAND [ARGUMENTS]\n"
		"\n"
		"Starts a command with the agent preloaded, and watches it and its children.\n"
		"Under sudo it runs as the calling user. Signals and its exit status are passed\n"
		"on. Standard output is the command's, so stalls go to standard error.\n",
	.examples = "  sudo loopwatch run -- node server.js\n"
		    "  sudo loopwatch run --shed libevent -- ./httpd\n"
		    "  sudo loopwatch run --fail-on-stall -o stalls.zst -- make test\n",
};

static int start_forwarding(void)
{
	static const int others[] = { SIGCHLD, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH };
	int err = signals_open();

	for (size_t i = 0; !err && i < G_N_ELEMENTS(others); i++)
		signals_catch(others[i]);
	return err;
}

static bool asks_to_stop(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGQUIT;
}

/* A terminal signals a whole process group, but tells only a session's leader that it hung up. */
static bool has_had(const struct child *child, struct caught_signal caught)
{
	return caught.from_terminal && getpgid(child->pid) == getpgrp() &&
	       (caught.number != SIGHUP || getsid(0) != getpid());
}

/* Returns whether the command ended of its own accord. */
static bool attend(struct session *session, struct child *child)
{
	bool asked_to_stop = false;

	while (!child_ended(child)) {
		enum session_event event = session_wait(session, EVENT_SIGNAL | EVENT_TIME_UP, -1);
		struct caught_signal caught = signals_next();

		if (event == EVENT_TIME_UP)
			return false;
		if (caught.number && caught.number != SIGCHLD && !has_had(child, caught))
			child_signal(child, caught.number);
		asked_to_stop |= asks_to_stop(caught.number);
	}
	return !asked_to_stop;
}

static void attend_daemon(struct session *session, struct child *child, const char *command)
{
	unsigned int wanted = EVENTS_THAT_END & ~EVENT_TARGETS_GONE;
	bool said = false;

	while (child_left_orphans(child)) {
		enum session_event event = session_wait(session, wanted, said ? -1 : LINGER_MS);
		int number = signals_next().number;

		if (event & ~EVENT_SIGNAL || asks_to_stop(number) || number == SIGHUP)
			return;
		if (!event && !number && !said) {
			diag("%s has exited and left processes running. Watching them until they end, or Ctrl-C.",
			     command);
			said = true;
		}
	}
}

static int watch_child(struct settings *settings, struct child *child, const char *command)
{
	struct session session = { .stream_fd = STDERR_FILENO };
	int err = start_forwarding() ?: session_open(&session, settings);
	int status;

	if (!err) {
		bool by_itself;

		signals_set_forwarding(true);
		child_release(child);
		by_itself = attend(&session, child);
		signals_set_forwarding(false);
		if (by_itself && child->status == EXIT_SUCCESS)
			attend_daemon(&session, child, command);
	}
	/* In this order, so that being shut down is not reported as a stall. */
	status = session_close(&session, err);
	child_end(child);
	return child->status ?: status;
}

static int run(struct invocation *invocation)
{
	struct settings *settings = invocation->settings;
	char **command = invocation->operands;
	g_auto(GStrv) environment = NULL;
	struct child child;

	if (!*command)
		return diag_error(EXIT_USAGE, "no command to run. Put it after '--'.");
	invocation->operands += g_strv_length(command);
	settings_select(settings, (struct selector){ .kind = SELECT_PID });
	if (invocation_finish(invocation) < 0)
		return EXIT_USAGE;
	if (preload_environment(settings->adapter, settings->spares, &environment) < 0)
		return EXIT_FAILURE;
	if (child_fork(&child, command, environment) < 0)
		return child.status;
	settings->base.selectors[0].number = child.pid;
	return watch_child(settings, &child, command[0]);
}

int run_main(int argc, char **argv)
{
	return invoke(&usage, argc, argv, run);
}
