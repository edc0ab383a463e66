#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "act/action.h"
#include "act/kill_guard.h"
#include "base/clock.h"

static pid_t child;

/* The child ignores SIGTERM from its first moment. */
static int set_up(void **state)
{
	signal(SIGTERM, SIG_IGN);
	child = fork();
	if (!child)
		for (;;)
			pause();
	signal(SIGTERM, SIG_DFL);
	return child < 0;
}

static int tear_down(void **state)
{
	return kill(child, SIGKILL) || waitpid(child, NULL, 0) != child;
}

static const char *objection(void)
{
	return kill_guard_objection(&(struct kill_guard){ .pid = child, .tid = child }, 1);
}

static bool lasts(const struct alarm *alarm)
{
	return true;
}

/* As when loopwatch has been stopped, and its watchdog has yet to look at the loop again. */
static void an_old_alarm_brings_no_sigkill(void **state)
{
	struct rule rule = { .selector_count = 1, .kill_after_ns = NS_PER_S };
	struct action_loop facts = {
		.rule = &rule, .pid = child, .pidfd = pidfd_open(child, 0), .serves = true
	};
	struct stall stall = {
		.id = 1, .state = STALL_OPEN, .tid = child, .duration_ns = NS_PER_S
	};
	void *action, *loop;

	if (objection())
		skip();
	kill_action.open(&rule, 1, &action);
	loop = kill_action.join(action, &facts);
	/* An alarm is soon old on a busy machine, too. */
	do {
		kill_action.raise(loop, &(struct alarm){ .stall = 1, .lasts = lasts });
		kill_action.describe(loop, &stall);
		kill_action.written(loop, &stall);
		kill_action.describe(loop, &stall);
	} while (!g_strcmp0(stall.remedies.kill.skipped, "the loop may have recovered"));
	kill_action.tick(action, clock_now_ns() + 10 * NS_PER_S);
	kill_action.describe(loop, &stall);
	assert_string_equal(stall.remedies.kill.signal, "SIGTERM");
	kill_action.leave(loop);
	kill_action.close(action);
}

static void the_working_directory_is_taken_for_no_cgroup(void **state)
{
	g_autofree char *directory = g_dir_make_tmp(NULL, NULL);
	const char *before = objection(), *after;

	assert_int_equal(chdir(directory), 0);
	assert_true(g_file_set_contents("cgroup.freeze", "1", -1, NULL));
	after = objection();
	g_remove("cgroup.freeze");
	g_remove(directory);
	assert_ptr_equal(after, before);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(an_old_alarm_brings_no_sigkill, set_up, tear_down),
		cmocka_unit_test_setup_teardown(the_working_directory_is_taken_for_no_cgroup,
						set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
