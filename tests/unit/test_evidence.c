#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <sys/syscall.h>

#include "base/clock.h"
#include "stacks.h"
#include "stall/evidence.h"

static int set_up(void **state)
{
	*state = evidence_new();
	return 0;
}

static int tear_down(void **state)
{
	evidence_free(*state);
	return 0;
}

static void add(struct evidence *evidence, enum probe_state state, enum cause cause,
		const char *functions, uint64_t ms)
{
	auto_stack stack = stack_of(functions);
	struct testimony testimony = {
		.state = state, .ns = ms * NS_PER_MS, .reason.cause = cause, .stack = stack
	};

	evidence_add(evidence, &testimony);
}

static struct stall conclude(struct evidence *evidence, uint64_t ms, enum probe_state off,
			     uint64_t off_ms)
{
	struct measure measure = { .duration_ns = ms * NS_PER_MS, .witnesses.block_syscall = -1 };
	struct stall stall = {};

	measure.spent.ns[off] = off_ms * NS_PER_MS;
	evidence_conclude(evidence, &measure, &stall);
	return stall;
}

static void culprit_is_the_function_that_the_time_adds_up_in(void **state)
{
	struct stall stall;

	add(*state, PROBE_RUNNING, CAUSE_CPU, "memcpy *parse *main", 6);
	add(*state, PROBE_RUNNING, CAUSE_CPU, "strlen *parse *main", 5);
	add(*state, PROBE_RUNNING, CAUSE_CPU, "*render *main", 7);
	stall = conclude(*state, 22, PROBE_BLOCKED, 0);

	assert_string_equal(stall.culprit->function, "parse");
	assert_string_equal(stall.stack->frames[0].function, "memcpy");
	assert_int_equal(stall.unsampled_ns, 4 * NS_PER_MS);
	assert_int_equal(stall.profile_count, 3);
}

static void kernels_measure_outweighs_the_count_of_samples(void **state)
{
	struct stall stall;

	add(*state, PROBE_RUNNING, CAUSE_CPU, "*encode *main", 30);
	add(*state, PROBE_BLOCKED, CAUSE_NETWORK, "read *query *main", 25);
	stall = conclude(*state, 100, PROBE_BLOCKED, 70);

	assert_int_equal(stall.cause, CAUSE_NETWORK);
	assert_string_equal(stall.culprit->function, "query");
}

static void few_samples_name_no_culprit(void **state)
{
	struct stall stall;

	add(*state, PROBE_RUNNING, CAUSE_CPU, "*work *main", 10);
	stall = conclude(*state, 100, PROBE_BLOCKED, 0);

	assert_non_null(stall.stack);
	assert_null(stall.culprit);
}

static void code_is_not_blamed_for_a_quota(void **state)
{
	struct stall stall;

	add(*state, PROBE_RUNNING, CAUSE_CPU, "*work *main", 30);
	add(*state, PROBE_THROTTLED, CAUSE_THROTTLED, "*work *main", 180);
	stall = conclude(*state, 210, PROBE_THROTTLED, 180);

	assert_int_equal(stall.cause, CAUSE_THROTTLED);
	assert_null(stall.culprit);
}

static void unsampled_block_is_unknown_unless_its_call_settles_it(void **state)
{
	struct measure measure = { .duration_ns = 30,
				   .spent.ns[PROBE_BLOCKED] = 29,
				   .witnesses = { .block_ns = 29, .block_syscall = SYS_read } };
	struct stall reading = {}, sleeping = {};

	evidence_conclude(*state, &measure, &reading);
	measure.witnesses.block_syscall = SYS_nanosleep;
	evidence_conclude(*state, &measure, &sleeping);

	assert_int_equal(reading.cause, CAUSE_UNKNOWN);
	assert_int_equal(sleeping.cause, CAUSE_SLEEP);
	assert_null(sleeping.stack);
}

static void waker_is_the_blocker_only_if_it_released_the_lock(void **state)
{
	struct measure measure = { .duration_ns = 30,
				   .spent.ns[PROBE_BLOCKED] = 29,
				   .witnesses = {
					   .block_ns = 29,
					   .block_syscall = SYS_futex,
					   .waker = { .pid = 7, .tid = 8, .syscall = -1 } } };
	struct stall timed_out = {}, released = {};

	evidence_conclude(*state, &measure, &timed_out);
	measure.witnesses.waker.syscall = SYS_futex;
	evidence_conclude(*state, &measure, &released);

	assert_null(timed_out.blocker);
	assert_int_equal(released.blocker->tid, 8);
}

static void check_sums(const struct stall *stall)
{
	const struct time_split *time = &stall->time;
	uint64_t sampled_ns = 0;

	for (unsigned int i = 0; i < stall->profile_count; i++)
		sampled_ns += stall->profile[i].ns;
	assert_int_equal(time->running_ns + time->blocked_ns + time->runqueue_ns +
				 time->throttled_ns,
			 stall->duration_ns);
	assert_true(stall->unsampled_ns <= stall->duration_ns);
	assert_int_equal(sampled_ns + stall->unsampled_ns, stall->duration_ns);
}

static void times_add_up_whatever_was_measured(void **state)
{
	static const char *const stacks[] = { "*a *main", "read *b *main", "libc" };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 500; round++) {
		struct measure measure = { .duration_ns =
						   g_rand_int_range(random, 1, 100) * NS_PER_MS };
		struct evidence *evidence = evidence_new();
		struct stall stall = {};

		for (int off = 0; off < PROBE_OFF_STATES; off++)
			measure.spent.ns[off] = g_rand_int_range(random, -2, 40) * NS_PER_MS;
		for (int left = g_rand_int_range(random, 0, 20); left; left--)
			add(evidence, g_rand_int_range(random, 0, PROBE_IDLE),
			    g_rand_int_range(random, 0, CAUSE_SPIN),
			    stacks[g_rand_int_range(random, 0, G_N_ELEMENTS(stacks))],
			    g_rand_int_range(random, 0, 30));
		evidence_conclude(evidence, &measure, &stall);
		check_sums(&stall);
		evidence_free(evidence);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(culprit_is_the_function_that_the_time_adds_up_in,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(kernels_measure_outweighs_the_count_of_samples,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(few_samples_name_no_culprit, set_up, tear_down),
		cmocka_unit_test_setup_teardown(code_is_not_blamed_for_a_quota, set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			unsampled_block_is_unknown_unless_its_call_settles_it, set_up, tear_down),
		cmocka_unit_test_setup_teardown(waker_is_the_blocker_only_if_it_released_the_lock,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(times_add_up_whatever_was_measured, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
