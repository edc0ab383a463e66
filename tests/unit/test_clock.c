#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/clock.h"
#include "probe/reading.h"
#include "stall/record.h"

static void woken_thread_is_on_the_run_queue(void **state)
{
	struct probe_clock clock = { .state = PROBE_BLOCKED,
				     .woken_state = PROBE_RUNQUEUE,
				     .since_ns = 100,
				     .woken_ns = 130 };
	struct probe_spent spent = {};

	probe_clock_advance(&clock, 200, &spent);
	assert_int_equal(spent.ns[PROBE_BLOCKED], 30);
	assert_int_equal(spent.ns[PROBE_RUNQUEUE], 70);
}

static void idle_time_never_counts(void **state)
{
	struct probe_clock clock = { .state = PROBE_IDLE, .since_ns = 100 };
	struct probe_spent spent = {}, none = {};

	probe_clock_advance(&clock, 200, &spent);
	assert_memory_equal(&spent, &none, sizeof(spent));
}

static void every_length_falls_within_its_bucket(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int i = 0; i < 100000; i++) {
		uint64_t ns =
			((uint64_t)g_rand_int(random) << 8) >> g_rand_int_range(random, 0, 40);
		uint32_t bucket = histogram_bucket(ns);

		assert_in_range(bucket, 0, HISTOGRAM_BUCKETS - 1);
		assert_true(histogram_start_ns(bucket) <= ns);
		assert_true(bucket == HISTOGRAM_BUCKETS - 1 || ns < histogram_start_ns(bucket + 1));
	}
}

static void quantile_is_within_a_quarter_of_the_truth(void **state)
{
	struct activity_counts counts = {};

	for (uint64_t us = 1; us <= 10000; us++)
		counts.histogram[histogram_bucket(us * NS_PER_US)]++;
	assert_in_range(activity_counts_quantile_ns(&counts, 0.5), 4000 * NS_PER_US,
			6250 * NS_PER_US);
	assert_in_range(activity_counts_quantile_ns(&counts, 0.99), 7920 * NS_PER_US,
			12375 * NS_PER_US);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(woken_thread_is_on_the_run_queue),
		cmocka_unit_test(idle_time_never_counts),
		cmocka_unit_test(every_length_falls_within_its_bucket),
		cmocka_unit_test(quantile_is_within_a_quarter_of_the_truth),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
