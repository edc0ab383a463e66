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

static int source_of(const struct session *session, enum session_event event)
{
	switch (event) {
	case EVENT_SIGNAL:
		return signals_fd();
	case EVENT_TARGETS_GONE:
		return session->watch ? watch_done_fd(session->watch) : -1;
	case EVENT_READER_GONE:
		return session->output ? output_broken_fd(session->output) : -1;
	case EVENT_KEYBOARD:
		return STDIN_FILENO;
	default:
		return -1;
	}
}

enum session_event session_wait(struct session *session, unsigned int wanted, int timeout_ms)
{
	static const enum session_event events[] = { EVENT_SIGNAL, EVENT_TARGETS_GONE,
						     EVENT_READER_GONE, EVENT_KEYBOARD };
	struct pollfd sources[G_N_ELEMENTS(events)];
	uint64_t wait_ns = timeout_ms < 0 ? 3600 * NS_PER_S : timeout_ms * NS_PER_MS;
	uint64_t now_ns = clock_now_ns();
	struct timespec timeout;

	if (wanted & EVENT_TIME_UP && session->deadline_ns) {
		if (now_ns >= session->deadline_ns)
			return EVENT_TIME_UP;
		wait_ns = MIN(wait_ns, session->deadline_ns - now_ns);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
		sources[i] = (struct pollfd){ source_of(session, wanted & events[i]), POLLIN, 0 };
	timeout = clock_timespec(wait_ns);
	ppoll(sources, G_N_ELEMENTS(sources), &timeout, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
		if (sources[i].revents)
			return events[i];
	return EVENT_NONE;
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
