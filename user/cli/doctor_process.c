/* `loopwatch doctor -p`: a process's loops, symbols and agent. */
#include <stdio.h>

#include "act/shed.h"
#include "base/clock.h"
#include "base/procfs.h"
#include "cli/doctor.h"
#include "config/settings.h"
#include "output/describe.h"
#include "watch/watch.h"

/* Long enough for a `poll` that recurs every few hundred milliseconds to count as a loop. */
#define WATCH_US G_USEC_PER_SEC

struct found_loop {
	uint64_t id;
	pid_t pid;
	char *thread;
	enum wait_kind wait;
	uint64_t iterations;
};

struct survey {
	struct sink sink; /* first, so that a sink is its survey */
	GArray *loops;
};

static void found_loop_clear(void *loop)
{
	g_free(((struct found_loop *)loop)->thread);
}

static void add_loop(GArray *loops, const struct loop *loop)
{
	struct found_loop found = { .id = loop->id,
				    .pid = loop->pid,
				    .thread = describe_thread(loop->comm, loop->pid, loop->tid),
				    .wait = loop->wait };

	g_array_append_val(loops, found);
}

static void count_iterations(GArray *loops, const struct stats *stats)
{
	for (unsigned int i = 0; i < loops->len; i++) {
		struct found_loop *loop = &g_array_index(loops, struct found_loop, i);

		if (loop->id == stats->loop)
			loop->iterations += stats->counts.iterations;
	}
}

static void survey_write(struct sink *sink, const struct record *record)
{
	struct survey *survey = (struct survey *)sink;

	if (record->type == RECORD_LOOP)
		add_loop(survey->loops, record->loop);
	else if (record->type == RECORD_STATS)
		count_iterations(survey->loops, record->stats);
}

/* Takes no action on a stall. */
static int watch_briefly(pid_t pid, GArray *loops)
{
	struct selector selector = { .kind = SELECT_PID, .number = pid };
	struct rule rule = { .selectors = &selector,
			     .selector_count = 1,
			     .threshold_ns = DEFAULT_THRESHOLD_MS * NS_PER_MS };
	struct watch_config config = { .rules = &rule, .rule_count = 1 };
	struct survey survey = { { survey_write }, loops };
	struct watch *watch;
	int err = watch_start(&config, &survey.sink, &watch);

	if (err)
		return err;
	g_usleep(WATCH_US);
	watch_stop(watch);
	return 0;
}

static void report_loops(const GArray *loops)
{
	for (unsigned int i = 0; i < loops->len; i++) {
		const struct found_loop *loop = &g_array_index(loops, struct found_loop, i);

		doctor_say(VERDICT_OK, "%s loop in %s, %s seen", wait_kind_names[loop->wait],
			   loop->thread, describe_quantity(loop->iterations, "iteration").text);
	}
	if (loops->len)
		return;
	doctor_say(VERDICT_LIMITED, "no loop was seen in a second, in it or in its children");
	doctor_advise("A loop keeps returning to epoll, poll, select or io_uring. Send the server "
		      "some requests while this runs. One that blocks a thread for each client has "
		      "no loop to watch.");
}

static void report_agent(pid_t pid)
{
	struct shed_status status = shed_inspect(pid);

	if (!status.loaded) {
		doctor_say(VERDICT_LIMITED, "the agent is not loaded in process %d", pid);
		doctor_advise("Stalls are reported but not shed. Start it with `loopwatch run`, or "
			      "with libloopwatch.so in LD_PRELOAD.");
		return;
	}
	if (status.loops)
		doctor_say(VERDICT_OK, "the agent is loaded, and may shed %s",
			   describe_quantity(status.loops, "loop").text);
	if (status.refusal) {
		doctor_say(VERDICT_LIMITED, "the agent is loaded, but may not shed%s: %s",
			   status.loops ? " every loop" : "", status.refusal);
		doctor_advise("If its handlers can run at the same time, declare that with "
			      "loopwatch_allow_shedding() or LOOPWATCH_SHED=libevent.");
	}
}

/* All that its mappings tell, to a user who may not look into them. */
static void guess_at_agent(pid_t pid)
{
	g_autofree char *maps = procfs_read(pid, "maps", NULL);

	doctor_say(VERDICT_UNKNOWN, "%s",
		   !maps			    ? "whether the agent is loaded" :
		   strstr(maps, "/libloopwatch.so") ? "the agent is loaded; whether it may shed" :
						      "the agent seems not to be loaded");
}

int doctor_examine(pid_t pid, bool can_watch)
{
	g_autoptr(GArray) loops = g_array_new(FALSE, FALSE, sizeof(struct found_loop));
	struct procfs_stat stat = {};
	g_autofree char *name = NULL;
	int err;

	g_array_set_clear_func(loops, found_loop_clear);
	procfs_read_stat(pid, &stat);
	name = describe_thread(stat.comm, pid, pid);
	printf("\nProcess %s\n", name);
	if (!can_watch) {
		guess_at_agent(pid);
		doctor_say(VERDICT_UNKNOWN, "its loops");
		doctor_advise("Fix what is MISSING above, and run this again.");
		doctor_report_modules(pid);
		return 0;
	}
	err = watch_briefly(pid, loops);
	if (err)
		return err;
	report_loops(loops);
	/* A master that only supervises says little about its workers. */
	if (loops->len)
		pid = g_array_index(loops, struct found_loop, 0).pid;
	report_agent(pid);
	doctor_report_modules(pid);
	return 0;
}
