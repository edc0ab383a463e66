#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/clock.h"
#include "output/metrics/counters.h"

#define NOW_NS (100 * NS_PER_S)
#define API "{comm=\"api\",cgroup=\"\""

static int set_up(void **state)
{
	*state = counters_new();
	return 0;
}

static int tear_down(void **state)
{
	counters_free(*state);
	return 0;
}

static void feed(void **state, struct record record)
{
	counters_sink(*state)->write(counters_sink(*state), &record);
}

static void feed_loop(void **state, uint64_t id, const char *comm)
{
	struct loop loop = { .id = id, .comm = comm };

	feed(state, (struct record){ RECORD_LOOP, .loop = &loop });
}

static void feed_stall(void **state, struct stall stall)
{
	feed(state, (struct record){ RECORD_STALL, .stall = &stall });
}

static bool shows(void **state, const char *text)
{
	g_autofree struct snapshot *snapshot = counters_snapshot(*state);
	g_autofree char *page = snapshot_render(snapshot, NOW_NS);

	assert_true(g_utf8_validate(page, -1, NULL));
	return strstr(page, text);
}

static void a_stall_is_a_gauge_while_open_and_counted_once(void **state)
{
	struct stall stall = { .id = 1, .loop = 1, .cause = CAUSE_LOCK, .start_ns = NOW_NS / 2 };

	feed_loop(state, 1, "api");
	feed_stall(state, stall);
	feed_stall(state, stall);
	assert_true(shows(state, "loopwatch_loops_stalled" API "} 1\n"));
	assert_true(shows(state, "loopwatch_open_stall_seconds" API "} 50\n"));
	assert_true(shows(state, "loopwatch_stalls_total" API ",cause=\"lock\"} 0\n"));

	stall.state = STALL_ENDED;
	stall.duration_ns = 1500 * NS_PER_MS;
	stall.remedies.shed.events = 7;
	feed_stall(state, stall);
	assert_true(shows(state, "loopwatch_loops_stalled" API "} 0\n"));
	assert_true(shows(state, "loopwatch_stalls_total" API ",cause=\"lock\"} 1\n"));
	assert_true(shows(state, "loopwatch_stall_seconds_total" API ",cause=\"lock\"} 1.5\n"));
	assert_true(shows(state, "loopwatch_shed_events_total" API "} 7\n"));
}

static void stalled_spares_do_not_make_more_stalled_loops(void **state)
{
	feed_loop(state, 1, "api");
	feed_stall(state, (struct stall){ .id = 1, .loop = 1 });
	feed_stall(state, (struct stall){ .id = 2, .loop = 1, .spare = true });
	assert_true(shows(state, "loopwatch_loops_stalled" API "} 1\n"));
}

static void an_iteration_falls_under_the_first_edge_above_it(void **state)
{
	struct stats pulse = { .loop = 1 };

	pulse.counts.histogram[histogram_bucket(1023 * NS_PER_US)]++;
	pulse.counts.histogram[histogram_bucket(1025 * NS_PER_US)]++;
	pulse.counts.histogram[histogram_bucket(3600 * NS_PER_S)]++;
	feed_loop(state, 1, "api");
	feed(state, (struct record){ RECORD_PULSE, .stats = &pulse });
	feed(state, (struct record){ RECORD_STATS, .stats = &pulse });
	assert_true(shows(state, ",le=\"0.000512\"} 0\n"));
	assert_true(shows(state, ",le=\"0.001024\"} 1\n"));
	assert_true(shows(state, ",le=\"0.002048\"} 2\n"));
	assert_true(shows(state, ",le=\"16.777216\"} 2\n"));
	assert_true(shows(state, ",le=\"+Inf\"} 3\n"));
}

static void series_are_bounded_and_those_of_gone_services_are_reused(void **state)
{
	struct loop_summary ended = { .loop = 3 };

	for (int id = 1; id <= COUNTERS_MAX_SERIES + 10; id++) {
		g_autofree char *comm = g_strdup_printf("server%d", id);

		feed_loop(state, id, comm);
	}
	assert_true(shows(state, "loopwatch_loops{comm=\"(other)\",cgroup=\"\"} 10\n"));

	feed(state, (struct record){ RECORD_LOOP_END, .loop_end = &ended });
	feed_loop(state, 1000, "api");
	assert_true(shows(state, "loopwatch_loops" API "} 1\n"));
	assert_false(shows(state, "\"server3\""));
}

static void any_name_stays_within_its_label(void **state)
{
	g_autoptr(GString) wide = g_string_new(NULL);

	while (wide->len < 100)
		g_string_append(wide, "é");
	feed_loop(state, 1, wide->str);
	feed_loop(state, 2, "a\"} 1\n\\\xff");
	assert_true(shows(state, "{comm=\"a\\\"} 1\\\\x0a\\\\\\\\xff\",cgroup="));
}

static void losses_add_up_across_watches(void **state)
{
	struct summary summary = { .lost = { [LOSS_SAMPLES] = 5 } };

	feed(state, (struct record){ RECORD_LOSSES, .lost = summary.lost });
	feed(state, (struct record){ RECORD_SUMMARY, .summary = &summary });
	feed(state, (struct record){ RECORD_LOSSES, .lost = summary.lost });
	assert_true(shows(state, "loopwatch_lost_total{kind=\"samples\"} 10\n"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_stall_is_a_gauge_while_open_and_counted_once),
		TEST(stalled_spares_do_not_make_more_stalled_loops),
		TEST(an_iteration_falls_under_the_first_edge_above_it),
		TEST(series_are_bounded_and_those_of_gone_services_are_reused),
		TEST(any_name_stays_within_its_label),
		TEST(losses_add_up_across_watches),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
