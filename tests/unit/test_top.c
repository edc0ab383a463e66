#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/clock.h"
#include "output/top/model.h"
#include "output/top/table.h"

#define EPOCH_NS (1000000 * NS_PER_S)

static void feed(struct model *model, struct record record)
{
	model_sink(model)->write(model_sink(model), &record);
}

static struct model *model_with_a_loop(bool live)
{
	struct model *model = model_new(live);
	struct start start = { .time_ns = EPOCH_NS };
	struct loop loop = { .id = 1, .comm = "api" };

	feed(model, (struct record){ RECORD_START, .start = &start });
	feed(model, (struct record){ RECORD_LOOP, .loop = &loop });
	return model;
}

static void a_recording_of_any_length_keeps_all_its_busy_time(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct stats stats = { .loop = 1, .time_ns = EPOCH_NS, .period_ns = 10 * NS_PER_S };
	struct model *model = model_with_a_loop(false);
	const struct loop_view *loop;
	double busy_s = 0, shown_s = 0;
	struct scene *scene;

	stats.counts.iterations = stats.counts.histogram[0] = 500;
	for (int period = 0; period < 5000; period++) {
		stats.time_ns += stats.period_ns;
		stats.counts.busy_ns = g_rand_int_range(random, 0, 10000) * NS_PER_MS;
		busy_s += (double)stats.counts.busy_ns / NS_PER_S;
		feed(model, (struct record){ RECORD_STATS, .stats = &stats });
	}
	scene = model_scene(model, 0, 0);
	loop = &g_array_index(scene->loops, struct loop_view, 0);
	for (int slot = 0; slot < HISTORY_SLOTS; slot++)
		shown_s += (double)loop->history.busy[slot] * scene->timeline.slot_ns / NS_PER_S;
	assert_float_equal(shown_s, busy_s, 0.1);
	assert_float_equal(loop->rate, 50, 0.001);
	assert_float_equal(loop->busy, busy_s / 50000, 0.001);
	scene_free(scene);
	model_free(model);
}

static void an_open_stall_grows_between_records_and_is_not_counted_yet(void **state)
{
	struct stall stall = { .id = 1, .loop = 1, .time_ns = EPOCH_NS, .start_ns = NS_PER_S };
	struct model *model = model_with_a_loop(true);
	const struct loop_view *loop;
	struct scene *scene;

	feed(model, (struct record){ RECORD_STALL, .stall = &stall });
	scene = model_scene(model, 501 * NS_PER_S, EPOCH_NS + 500 * NS_PER_S);
	loop = &g_array_index(scene->loops, struct loop_view, 0);
	assert_int_equal(loop->stalled_ns, 500 * NS_PER_S);
	assert_true(loop->history.stalled[0] && loop->history.stalled[HISTORY_SLOTS - 1]);
	assert_int_equal(scene->total.count, 0);
	scene_free(scene);
	model_free(model);
}

static void the_p99_is_no_longer_than_the_longest_stall(void **state)
{
	struct stall stall = { .state = STALL_ENDED, .loop = 1, .duration_ns = 400 * NS_PER_MS };
	struct stats stats = { 1, EPOCH_NS + NS_PER_S, NS_PER_S, { .iterations = 1 } };
	struct model *model = model_with_a_loop(false);
	struct scene *scene;

	stats.counts.histogram[histogram_bucket(stall.duration_ns)] = 1;
	feed(model, (struct record){ RECORD_STALL, .stall = &stall });
	feed(model, (struct record){ RECORD_STATS, .stats = &stats });
	scene = model_scene(model, 0, 0);
	assert_int_equal(g_array_index(scene->loops, struct loop_view, 0).p99_ns,
			 stall.duration_ns);
	scene_free(scene);
	model_free(model);
}

static void fill(struct table *table, double first_rank)
{
	table_begin(table, NULL);
	table_add(table, (struct row){ .key = 1, .rank = first_rank });
	table_add(table, (struct row){ .key = 2, .rank = 20 });
	table_add(table, (struct row){ .key = 3, .rank = 0, .alarm = true });
	table_end(table, "");
}

static void the_cursor_stays_on_its_row_when_ranks_change(void **state)
{
	struct table table = {};

	fill(&table, 10);
	assert_int_equal(table_current(&table)->key, 3);
	table_move(&table, 100);
	assert_int_equal(table_current(&table)->key, 1);
	fill(&table, 30);
	assert_int_equal(table.cursor, 1);
	assert_int_equal(table_current(&table)->key, 1);
	table_clear(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_recording_of_any_length_keeps_all_its_busy_time),
		cmocka_unit_test(an_open_stall_grows_between_records_and_is_not_counted_yet),
		cmocka_unit_test(the_p99_is_no_longer_than_the_longest_stall),
		cmocka_unit_test(the_cursor_stays_on_its_row_when_ranks_change),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
