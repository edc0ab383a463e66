#include <stdlib.h>

#include "output/advice.h"
#include "output/describe.h"
#include "rendering.h"

static struct renderer *text;
static GString *out;

static int set_up(void **state)
{
	text = text_renderer_new(&(struct render_options){ .top = 2 });
	out = g_string_new(NULL);
	return 0;
}

static int tear_down(void **state)
{
	text->free(text);
	g_string_free(out, TRUE);
	return 0;
}

static void show(const struct stall *stall)
{
	text->render(text, &(struct record){ .type = RECORD_STALL, .stall = stall }, out);
}

static void show_and_free(struct stall *stall)
{
	show(stall);
	stall_free(stall);
}

static void summarise(struct summary summary)
{
	g_string_truncate(out, 0);
	text->render(text, &(struct record){ .type = RECORD_SUMMARY, .summary = &summary }, out);
}

static void a_stall_is_shown_with_all_that_is_known(void **state)
{
	struct stall *stall = stall_in("fetch_rates get_quote", CAUSE_NETWORK, 412);

	stall->time = (struct time_split){ 3 * NS_PER_MS, 409 * NS_PER_MS, 0, 0 };
	stall->resource = "tcp 127.0.0.1:5432";
	stall->blocker = &(struct blocker){ 7, 8, "db", NULL };
	stall->waiting = &(struct waiting){ 14, 37, 8080 };
	stall->remedies = (struct remedies){ { true, 1200, 1, NULL },
					     { true, 0, "no healthy sibling" },
					     { true, "SIGTERM", NULL } };
	show_and_free(stall);
	assert_string_equal(out->str,
			    "\n2025-03-14 UTC\n"
			    "03:07:12.481  api[4121]  stalled 412 ms  blocked on the network\n"
			    "  in       fetch_rates  /srv/app.c:10\n"
			    "  from     get_quote  /srv/app.c:11\n"
			    "  on       tcp 127.0.0.1:5432\n"
			    "  blocker  db[7/8]\n"
			    "  time     running 3.0 ms, blocked 409 ms\n"
			    "  held up  14 ready descriptors, 37 connections queued on :8080\n"
			    "  shed     1,200 events handled by 1 spare thread\n"
			    "  steered  skipped: no healthy sibling\n"
			    "  killed   with SIGTERM\n");
}

static void a_stall_that_lasts_is_shown_while_open_and_its_stack_once(void **state)
{
	struct stall *stall = stall_in("spin main", CAUSE_CPU, 20);

	stall->state = STALL_OPEN;
	show(stall);
	assert_has(out->str, "stalled 20 ms so far  computing on the CPU  in spin\n");
	stall->duration_ns = NS_PER_S;
	show(stall);
	assert_has(out->str, "from     main");
	stall->duration_ns = 2 * NS_PER_S;
	show(stall);
	assert_has(out->str, "stalled 2.0 s so far");
	stall->state = STALL_UNFINISHED;
	show_and_free(stall);
	assert_has(out->str, "stalled 2.0 s, unfinished");
	assert_int_equal(occurrences(out->str, "from     main"), 1);
}

static void a_storm_is_shown_once_in_full_and_then_counted(void **state)
{
	struct stall *stall = stall_in("fetch main", CAUSE_SLEEP, 30);

	for (int i = 0; i < 1000; i++) {
		stall->id++;
		stall->time_ns += 30 * NS_PER_MS;
		stall->state = STALL_OPEN;
		show(stall);
		stall->state = STALL_ENDED;
		show(stall);
	}
	assert_int_equal(occurrences(out->str, "from     main"), 1);
	assert_has(out->str, "(2 times, 60 ms in all)");
	assert_has(out->str, "(673 times, 20 s in all)");
	assert_in_range(occurrences(out->str, "\n"), 1, 20);
	stall_free(stall);
}

static void a_deep_stack_is_cut_around_its_culprit(void **state)
{
	struct stall *stall =
		stall_in("a b c d e f g h own 1 2 3 4 5 6 7 8 9 10 11 12", CAUSE_CPU, 30);

	stall->culprit = &stall->stack->frames[8];
	show_and_free(stall);
	assert_has(out->str, " b  /srv/app.c:11\n           ... 3 more\n           f  ");
	assert_has(out->str, "  in       own  ");
	assert_has(out->str, " 10  /srv/app.c:28\n           ... 2 more\n  time");
}

static void the_summary_ranks_groups_with_advice(void **state)
{
	show_and_free(stall_in("small", CAUSE_CPU, 25));
	show_and_free(stall_in("take", CAUSE_LOCK, 170));
	show_and_free(stall_in("fetch", CAUSE_NETWORK, 612));
	show_and_free(stall_in("fetch", CAUSE_NETWORK, 500));
	summarise((struct summary){ .duration_ns = 31 * NS_PER_S,
				    .total = { .iterations = 48210, .p99_ns = 1900000 } });
	assert_string_equal(
		out->str,
		"\n48,210 iterations in 31 s, p99 1.9 ms. 4 stalls, 1.3 s in all. Nothing lost.\n"
		"    TOTAL    COUNT    WORST  CAUSE    WHERE\n"
		"    1.1 s        2   612 ms  network  fetch  app.c:10\n"
		"    Use a non-blocking client, or make this call on a worker thread.\n"
		"   170 ms        1   170 ms  lock     take  app.c:10\n"
		"    Hold the lock for less time. More threads will not help: they queue too.\n"
		"    25 ms        1                    (all others)\n");
}

static void no_stalls_comes_with_what_was_seen_and_missed(void **state)
{
	summarise((struct summary){ .total = { .iterations = 7, .ignored = 2 },
				    .unreported_loops = 1,
				    .lost = { [LOSS_SAMPLES] = 3, [LOSS_PROCESSES] = 2 } });
	assert_has(out->str,
		   "7 iterations. No stalls. Lost: 3 stack samples, 2 unwatched processes.");
	assert_has(out->str, "2 stalls ignored");
	assert_has(out->str, "1 loop that served one client only");
}

static void text_from_a_target_stays_text(void **state)
{
	static const char hostile[] = "\033[2J\r\xff\xc2\x9b";
	struct stall *stall = stall_in(hostile, CAUSE_FILE, 30);

	stall->comm = stall->detail = stall->resource = hostile;
	stall->blocker = &(struct blocker){ 1, 1, hostile, stall->stack };
	show_and_free(stall);
	assert_null(strpbrk(out->str, "\033\r\xff\x9b"));
	assert_int_equal(occurrences(out->str, "\\x1b[2J\\x0d\\xff\\xc2\\x9b"), 6);
	summarise((struct summary){ 0 });
	assert_null(strpbrk(out->str, "\033\r\xff\x9b"));
}

static void durations_round_into_the_next_unit(void **state)
{
	assert_string_equal(describe_duration(999499).text, "999 us");
	assert_string_equal(describe_duration(999500).text, "1.0 ms");
	assert_string_equal(describe_duration(9950000).text, "10 ms");
	assert_string_equal(describe_duration(999500000).text, "1.0 s");
	assert_string_equal(describe_duration(9000 * NS_PER_S).text, "2.5 h");
}

static void every_cause_has_words_and_advice(void **state)
{
	for (struct stall stall = { 0 }; stall.cause < CAUSE_COUNT; stall.cause++) {
		g_autofree char *words = describe_cause(&stall);

		assert_non_null(words);
		assert_in_range(strlen(advice_for(&stall)), 1, 76);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_stall_is_shown_with_all_that_is_known),
		TEST(a_stall_that_lasts_is_shown_while_open_and_its_stack_once),
		TEST(a_storm_is_shown_once_in_full_and_then_counted),
		TEST(a_deep_stack_is_cut_around_its_culprit),
		TEST(the_summary_ranks_groups_with_advice),
		TEST(no_stalls_comes_with_what_was_seen_and_missed),
		TEST(text_from_a_target_stays_text),
		TEST(durations_round_into_the_next_unit),
		TEST(every_cause_has_words_and_advice),
	};

	setenv("TZ", "UTC", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
