#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <sys/syscall.h>

#include "stacks.h"
#include "stall/cause.h"

static struct reason blocked_in(long syscall, struct probe_file file, const char *functions)
{
	struct scene scene = { .state = PROBE_BLOCKED, .syscall = syscall, .file = file };
	auto_stack stack = stack_of(functions);

	return cause_of(&scene, stack);
}

static struct reason running_in(const char *functions)
{
	struct scene scene = { .state = PROBE_RUNNING, .in_kernel = true };
	auto_stack stack = stack_of(functions);

	return cause_of(&scene, stack);
}

static void descriptor_decides_what_a_read_waits_for(void **state)
{
	static const struct {
		struct probe_file file;
		enum cause cause;
	} cases[] = {
		{ { .type = PROBE_FILE_DISK }, CAUSE_FILE },
		{ { .type = PROBE_FILE_PIPE }, CAUSE_PIPE },
		{ { .type = PROBE_FILE_TCP, .peer_port = 5432 }, CAUSE_NETWORK },
		{ { .type = PROBE_FILE_UDP, .peer_port = 53 }, CAUSE_DNS },
		{ { .type = PROBE_FILE_UNIX }, CAUSE_NETWORK },
		{ { .type = PROBE_FILE_UNIX, .flags = PROBE_FILE_PAIRED }, CAUSE_PIPE },
		{ { .type = PROBE_FILE_OTHER }, CAUSE_UNKNOWN },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_int_equal(blocked_in(SYS_read, cases[i].file, "read").cause, cases[i].cause);
}

static void resolver_that_asks_a_local_daemon_is_dns(void **state)
{
	struct probe_file daemon = { .type = PROBE_FILE_UNIX };

	assert_int_equal(blocked_in(SYS_ppoll, daemon, "ppoll getaddrinfo *main").cause, CAUSE_DNS);
}

static void select_of_nothing_is_a_sleep(void **state)
{
	assert_int_equal(blocked_in(SYS_pselect6, (struct probe_file){}, "select").cause,
			 CAUSE_SLEEP);
}

static void pipe_to_a_child_of_this_iteration_is_child(void **state)
{
	struct scene scene = { .state = PROBE_BLOCKED,
			       .syscall = SYS_read,
			       .file.type = PROBE_FILE_PIPE,
			       .has_child = true };

	assert_int_equal(cause_of(&scene, NULL).cause, CAUSE_CHILD);
	scene.syscall = SYS_nanosleep;
	assert_int_equal(cause_of(&scene, NULL).cause, CAUSE_SLEEP);
}

static void socket_says_more_than_a_librarys_own_pipe(void **state)
{
	struct probe_file both[] = { { .type = PROBE_FILE_PIPE }, { .type = PROBE_FILE_TCP } };
	g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(both[0]));

	g_array_append_vals(files, both, G_N_ELEMENTS(both));
	assert_int_equal(cause_pick_file(files)->type, PROBE_FILE_TCP);
}

static void time_in_the_kernel_is_named_for_its_call(void **state)
{
	struct reason unmapping = running_in("k:zap_pte_range k:__x64_sys_munmap munmap");

	assert_int_equal(unmapping.cause, CAUSE_KERNEL);
	assert_string_equal(unmapping.detail, "munmap");
	assert_string_equal(running_in("k:copy_page_range k:kernel_clone fork").detail, "fork");
}

static void reading_the_clock_is_still_computing(void **state)
{
	assert_int_equal(running_in("k:__x64_sys_clock_gettime *burn").cause, CAUSE_CPU);
}

static void collector_that_waits_for_its_helpers_is_gc(void **state)
{
	struct scene scene = { .state = PROBE_BLOCKED, .syscall = SYS_futex };
	auto_stack stack = stack_of("*allocate");

	stack->activity = ACTIVITY_GC;
	assert_int_equal(cause_of(&scene, stack).cause, CAUSE_GC);
	scene = (struct scene){ .state = PROBE_RUNQUEUE, .crowded_out = true };
	assert_int_equal(cause_of(&scene, stack).cause, CAUSE_RUNQUEUE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(descriptor_decides_what_a_read_waits_for),
		cmocka_unit_test(resolver_that_asks_a_local_daemon_is_dns),
		cmocka_unit_test(select_of_nothing_is_a_sleep),
		cmocka_unit_test(pipe_to_a_child_of_this_iteration_is_child),
		cmocka_unit_test(socket_says_more_than_a_librarys_own_pipe),
		cmocka_unit_test(time_in_the_kernel_is_named_for_its_call),
		cmocka_unit_test(reading_the_clock_is_still_computing),
		cmocka_unit_test(collector_that_waits_for_its_helpers_is_gc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
