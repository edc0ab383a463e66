#include "cli/session.h"

#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"

static void note_stalls(struct sink *sink, const struct record *record)
{
	struct session *session = (void *)((char *)sink - offsetof(struct session, verdict));

	if (record->type == RECORD_STALL && record->stall->state != STALL_OPEN)
		session->stalled = true;
	if (record->type == RECORD_SUMMARY && record->summary->lost[LOSS_STALLS])
		session->stalled = true;
}

static int open_outputs(struct session *session, const struct settings *settings)
{
	struct output_config config = {
		.format = settings->json ? OUTPUT_JSON : OUTPUT_TEXT,
		.fd = session->stream_fd,
		.recording = settings->output,
		.budget_bytes = session->budget_bytes,
		.sinks = session->sinks,
	};
	struct sink **next = session->sinks;

	session->verdict.write = note_stalls;
	*next++ = &session->verdict;
	if (session->view) {
		config.format = OUTPUT_NONE;
		*next++ = session->view;
	}
	if (settings->metrics) {
		int err = metrics_open(settings->metrics, &session->metrics);

		if (err)
			return err;
		*next = metrics_sink(session->metrics);
		session->pulse_ns = session->pulse_ns ?: METRICS_PULSE_NS;
	}
	return output_open(&config, &session->output);
}

int session_watch(struct session *session, struct settings *settings)
{
	int err;

	settings->watch.pulse_ns = session->pulse_ns;
	err = watch_start(&settings->watch, output_sink(session->output), &session->watch);
	if (!err)
		session->watched = settings_ref(settings);
	return err;
}

int session_unwatch(struct session *session)
{
	int err = watch_stop(g_steal_pointer(&session->watch));

	if (!err)
		settings_unref(session->watched);
	session->watched = NULL;
	return err;
}

int session_open(struct session *session, struct settings *settings)
{
	int err = open_outputs(session, settings);

	if (!err)
		err = session_watch(session, settings);
	session->fail_on_stall = settings->fail_on_stall;
	if (settings->duration_ns)
		session->deadline_ns = clock_now_ns() + settings->duration_ns;
	return err;
}

static enum session_event poll_events(const struct session *session, unsigned int wanted,
				      uint64_t wait_ns)
{
	const struct {
		enum session_event event;
		struct pollfd source;
	} all[] = {
		{ EVENT_SIGNAL, { signals_fd(), POLLIN, 0 } },
		{ EVENT_TARGETS_GONE,
		  { session->watch ? watch_done_fd(session->watch) : -1, POLLIN, 0 } },
		{ EVENT_READER_GONE,
		  { session->output ? output_broken_fd(session->output) : -1, POLLIN, 0 } },
		/* A pipe reports this unasked, without waiting for the next write to fail. */
		{ EVENT_READER_GONE, { session->stream_fd, 0, 0 } },
		{ EVENT_KEYBOARD, { STDIN_FILENO, POLLIN, 0 } },
	};
	struct timespec timeout = clock_timespec(wait_ns);
	struct pollfd sources[G_N_ELEMENTS(all)];

	for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
		sources[i] = wanted & all[i].event ? all[i].source : (struct pollfd){ .fd = -1 };
	ppoll(sources, G_N_ELEMENTS(all), &timeout, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
		if (sources[i].revents)
			return all[i].event;
	return EVENT_NONE;
}

enum session_event session_wait(struct session *session, unsigned int wanted, int timeout_ms)
{
	uint64_t wait_ns = timeout_ms < 0 ? 3600 * NS_PER_S : timeout_ms * NS_PER_MS;
	uint64_t now_ns = clock_now_ns();

	if (wanted & EVENT_TIME_UP && session->deadline_ns) {
		if (now_ns >= session->deadline_ns)
			return EVENT_TIME_UP;
		wait_ns = MIN(wait_ns, session->deadline_ns - now_ns);
	}
	return poll_events(session, wanted, wait_ns);
}

int session_close(struct session *session, int err)
{
	/* A watch that was given up on has still written its summary. */
	session_unwatch(session);
	if (output_close(session->output) < 0)
		err = -1;
	metrics_close(session->metrics);
	if (err)
		return EXIT_FAILURE;
	return session->fail_on_stall && session->stalled ? EXIT_STALLED : EXIT_SUCCESS;
}
