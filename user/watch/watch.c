#include "watch/watch.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "base/thread.h"
#include "probe/perf.h"
#include "watch/analyst.h"
#include "watch/ledger.h"

/* How long stopping waits for a thread that may be stuck reading a target. */
#define PATIENCE_NS (3 * NS_PER_S)

struct watch {
	struct probe *probe;
	struct watchdog watchdog;
	struct sampler sampler;
	struct analyst analyst;
	pthread_t watchdog_thread;
	pthread_t sampler_thread;
	pthread_t analyst_thread;
	int warm_fd;
};

static void watch_free(struct watch *watch)
{
	struct analyst *analyst = &watch->analyst;

	ACTIONS_CALL(analyst->actions.open, close);
	processes_clear(&analyst->processes);
	ledger_free(analyst->ledger);
	roll_close(analyst->roll);
	mailbox_clear(&analyst->in);
	mailbox_clear(&watch->sampler.in);
	thrift_stop(&watch->watchdog.thrift);
	watchdog_clear(&watch->watchdog);
	if (watch->warm_fd > 0)
		close(watch->warm_fd);
	probe_close(watch->probe);
	g_free(watch);
}

/* Each watched process takes a descriptor, and each stall in progress another. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static void *warm_up(void *arg)
{
	((struct watch *)arg)->warm_fd = perf_warm_up();
	return NULL;
}

/* Loading keeps a core busy and warming up only waits, so the two overlap. */
static int open_probes(struct watch *watch, struct probe_options options)
{
	pthread_t warming;
	int err = thread_start(&warming, "warm-up", warm_up, watch);

	if (err)
		return err;
	err = probe_open(&options, &watch->probe);
	pthread_join(warming, NULL);
	if (!err && watch->warm_fd < 0)
		diag("cannot sample running code: %s. " PERF_ADVICE, strerror(-watch->warm_fd));
	return err;
}

static int assemble(struct watch *watch, const struct watch_config *config, struct sink *sink)
{
	struct analyst *analyst = &watch->analyst;
	struct sampler *sampler = &watch->sampler;
	int err = roll_open(config->rules, config->rule_count, &analyst->roll);

	if (err)
		return err;
	err = open_probes(watch, roll_probe_options(analyst->roll));
	err = err ?: actions_open(&analyst->actions, config->rules, config->rule_count);
	if (err)
		return err;
	err = mailbox_init(&analyst->in) ?: mailbox_init(&sampler->in);
	if (!err)
		err = watchdog_init(&watch->watchdog, watch->probe, config->rules,
				    config->rule_count, &sampler->in);
	if (err)
		return diag_error(err, "cannot start watching: %s.", strerror(-err));

	sampler->probe = analyst->probe = watch->probe;
	sampler->watchdog = analyst->watchdog = &watch->watchdog;
	sampler->out = &analyst->in;
	analyst->sampler = sampler;
	analyst->config = config;
	analyst->sink = sink;
	analyst->refresh_ns = analyst->orphans_ns = NEVER;
	analyst->attached_ns = clock_now_ns();
	analyst->ledger = ledger_new(analyst->attached_ns, config->pulse_ns);
	processes_init(&analyst->processes, watch->probe, config->rules, config->debug_dirs);
	return 0;
}

/* The analyst starts last, since it takes over the roll. */
static int start_threads(struct watch *watch)
{
	int err = thread_start(&watch->sampler_thread, "sampler", sampler_run, &watch->sampler);

	if (err)
		return err;
	roll_begin(watch->analyst.roll, watch->probe);
	watchdog_drain(&watch->watchdog);
	mailbox_post(&watch->sampler.in, message_new(MESSAGE_READY, NULL, NULL));
	err = thrift_start(&watch->watchdog.thrift, watch->probe);
	if (!err)
		err = thread_start(&watch->watchdog_thread, "watchdog", watchdog_run,
				   &watch->watchdog);
	return err ?: thread_start(&watch->analyst_thread, "analyst", analyst_run, &watch->analyst);
}

static void await_start_record(struct analyst *analyst)
{
	int64_t until_us = g_get_monotonic_time() + PATIENCE_NS / NS_PER_US;

	g_mutex_lock(&analyst->sink_lock);
	while (!analyst->started &&
	       g_cond_wait_until(&analyst->has_started, &analyst->sink_lock, until_us))
		continue;
	g_mutex_unlock(&analyst->sink_lock);
}

int watch_start(const struct watch_config *config, struct sink *sink, struct watch **out)
{
	struct watch *watch = g_new0(struct watch, 1);
	int err;

	allow_many_files();
	err = assemble(watch, config, sink);
	if (err) {
		watch_free(watch);
		return err;
	}
	err = start_threads(watch);
	if (err) {
		watch_stop(watch);
		return err;
	}
	await_start_record(&watch->analyst);
	*out = watch;
	return 0;
}

int watch_done_fd(const struct watch *watch)
{
	return roll_done_fd(watch->analyst.roll);
}

static bool join(pthread_t thread)
{
	struct timespec deadline = clock_timespec(clock_now_ns() + PATIENCE_NS);

	return !thread || !pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline);
}

int watch_stop(struct watch *watch)
{
	struct analyst *analyst;
	bool sampler_ended;

	if (!watch)
		return 0;
	analyst = &watch->analyst;
	watchdog_stop(&watch->watchdog);
	if (watch->watchdog_thread)
		pthread_join(watch->watchdog_thread, NULL);
	else
		mailbox_post(&watch->sampler.in, message_new(MESSAGE_STOP, NULL, NULL));
	sampler_ended = join(watch->sampler_thread);
	if (!sampler_ended)
		mailbox_post(&analyst->in, message_new(MESSAGE_STOP, NULL, NULL));
	if (join(watch->analyst_thread) && sampler_ended) {
		watch_free(watch);
		return 0;
	}

	g_mutex_lock(&analyst->sink_lock);
	analyst->sink = NULL;
	g_mutex_unlock(&analyst->sink_lock);
	return diag_error(-ETIMEDOUT,
			  "stopped while still waiting to read a target's memory or files.");
}
