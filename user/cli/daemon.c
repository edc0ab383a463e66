/* `loopwatch daemon`: watches as a service. */
#include <inttypes.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "cli/commands.h"
#include "cli/invocation.h"
#include "cli/session.h"
#include "config/file.h"
#include "probe/targets.h"

static const struct usage usage = {
	.command = "daemon",
	.place = IN_DAEMON,
	.introduction =
		"Usage: loopwatch daemon [--config FILE] [OPTIONS]\n"
		"\n"
		"Watches as a service, in the foreground. In the file, these options are written\n"
		"as 'name = value', and each [section] has targets and options of its own.\n",
	.examples = "  sudo loopwatch daemon --config /etc/loopwatch.conf\n"
		    "  loopwatch daemon --config /etc/loopwatch.conf --check\n"
		    "  sudo loopwatch daemon -o /var/lib/loopwatch/stalls.zst --metrics 9464\n",
};

struct daemon {
	struct session session;
	const char *path;
	const GArray *overrides;
	struct settings *settings; /* in force */
};

/* The outputs stay open across a reload, so that no counter and no record is lost. */
static void warn_of_changed_outputs(const struct settings *old, const struct settings *new)
{
	if (old->json != new->json || old->budget_bytes != new->budget_bytes ||
	    g_strcmp0(old->output, new->output) != 0 || g_strcmp0(old->metrics, new->metrics) != 0)
		diag("json, output, budget and metrics are not reloaded. Restart to change them.");
}

static void say_not_reloaded(const struct daemon *daemon)
{
	diag("%s was not reloaded. The old settings stay in force.", daemon->path);
	sd_notify(0, "STATUS=The last reload failed. Watching with the old settings.");
}

static int switch_to(struct daemon *daemon, struct settings *fresh)
{
	int err = session_unwatch(&daemon->session);

	if (err)
		return diag_error(err, "cannot reload while stuck on a target. Start it again.");
	if (session_watch(&daemon->session, fresh) < 0) {
		say_not_reloaded(daemon);
		return session_watch(&daemon->session, daemon->settings);
	}
	warn_of_changed_outputs(daemon->settings, fresh);
	settings_unref(daemon->settings);
	daemon->settings = settings_ref(fresh);
	diag("reloaded %s.", daemon->path);
	sd_notify(0, "STATUS=Watching.");
	return 0;
}

/* Before the old watch ends: it could not be started again if one of its PIDs is gone. */
static int check_targets(const struct settings *settings)
{
	struct targets *targets = NULL;
	int err = targets_open(settings->watch.rules, settings->watch.rule_count, &targets);

	targets_close(targets);
	return err;
}

/* Fails only if nothing is being watched any more. */
static int reload(struct daemon *daemon)
{
	struct settings *fresh = NULL;
	int err = 0;

	if (!daemon->path)
		diag("nothing to reload. Start the daemon with --config.");
	else if (config_read(daemon->path, daemon->overrides, &fresh) < 0 ||
		 check_targets(fresh) < 0)
		say_not_reloaded(daemon);
	else
		err = switch_to(daemon, fresh);
	settings_unref(fresh);
	return err;
}

static int serve(struct daemon *daemon)
{
	int err = 0;

	sd_notify(0, "READY=1\nSTATUS=Watching.");
	while (!err) {
		/* A service outlives the reader of its log. */
		enum session_event event =
			session_wait(&daemon->session, EVENTS_THAT_END & ~EVENT_READER_GONE, -1);

		if (event == EVENT_NONE)
			continue;
		if (event != EVENT_SIGNAL || signals_next().number != SIGHUP)
			break;
		sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_now_ns() / NS_PER_US);
		err = reload(daemon);
		sd_notify(0, "READY=1");
	}
	sd_notify(0, "STOPPING=1");
	return err;
}

static int open_and_serve(struct daemon *daemon)
{
	int err = signals_open();

	daemon->session.stream_fd = STDOUT_FILENO;
	daemon->session.budget_bytes = daemon->settings->budget_bytes;
	if (!err) {
		signals_catch(SIGHUP);
		err = session_open(&daemon->session, daemon->settings) ?: serve(daemon);
	}
	return session_close(&daemon->session, err);
}

static int check(const struct settings *settings)
{
	g_autofree char *text = config_describe(settings);

	fputs(text, stdout);
	return EXIT_SUCCESS;
}

static int run_daemon(struct invocation *invocation)
{
	struct daemon daemon = { .path = invocation->settings->config,
				 .overrides = invocation->given };
	int status;

	if (invocation_finish(invocation) < 0)
		return EXIT_USAGE;
	if (!daemon.path)
		daemon.settings = settings_ref(invocation->settings);
	else if (config_read(daemon.path, daemon.overrides, &daemon.settings) < 0)
		return EXIT_USAGE;
	status = daemon.settings->check ? check(daemon.settings) : open_and_serve(&daemon);
	settings_unref(daemon.settings);
	return status;
}

int daemon_main(int argc, char **argv)
{
	return invoke(&usage, argc, argv, run_daemon);
}
