/* `loopwatch top`: the full-screen view, live or of recordings. */
#include "output/top/top.h"

#include <unistd.h>

#include "base/diag.h"
#include "cli/commands.h"
#include "cli/invocation.h"
#include "cli/session.h"
#include "output/replay.h"

static const struct usage usage = {
	.command = "top",
	.place = IN_TOP,
	.introduction = "Usage: loopwatch top [OPTIONS]\n"
			"       loopwatch top FILE...\n"
			"\n"
			"Shows loops and their stalls on a full screen, live or from recordings.\n"
			"Press ? for the keys.\n",
	.examples = "  sudo loopwatch top\n"
		    "  sudo loopwatch top --unit api -t 5ms -o session.zst\n"
		    "  sudo loopwatch top session.zst\n",
};

static int interact(struct top *top, struct session *session)
{
	unsigned int wanted = EVENT_SIGNAL | EVENT_TIME_UP | EVENT_TARGETS_GONE | EVENT_KEYBOARD;
	int err = top_show(top);

	while (!err && top_update(top)) {
		enum session_event event = session_wait(session, wanted, TOP_REDRAW_MS);

		if (event == EVENT_SIGNAL || event == EVENT_TIME_UP)
			break;
		/* The screen stays, since it may hold the reason why they are gone. */
		if (event == EVENT_TARGETS_GONE) {
			diag("every target has exited.");
			wanted &= ~EVENT_TARGETS_GONE;
		}
	}
	top_hide(top);
	return err;
}

static int run_top(struct invocation *invocation)
{
	char **files = invocation->operands;
	struct session session = { .pulse_ns = TOP_PULSE_NS };
	struct top *top;
	int status;
	int err;

	if (*files && invocation->given->len)
		return diag_error(
			EXIT_USAGE,
			"options are for a live view. Leave them out, or filter %s with 'loopwatch report'.",
			*files);
	if (!*files && invocation_finish(invocation) < 0)
		return EXIT_USAGE;
	if (!isatty(STDOUT_FILENO))
		return diag_error(EXIT_FAILURE, "top needs a terminal. Use 'loopwatch%s' for text.",
				  *files ? " report" : "");

	top = top_new(*files);
	session.view = top_sink(top);
	if (*files)
		err = replay_files(files, NULL, session.view) ?: signals_open();
	else
		err = signals_open() ?: session_open(&session, invocation->settings);
	status = session_close(&session, err ?: interact(top, &session));
	top_free(top);
	return status;
}

int top_main(int argc, char **argv)
{
	return invoke(&usage, argc, argv, run_top);
}
