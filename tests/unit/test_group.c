#include "rendering.h"

static void add(struct groups *groups, const char *functions, enum cause cause, uint64_t ms)
{
	struct stall *stall = stall_in(functions, cause, ms);

	groups_add(groups, stall);
	stall_free(stall);
}

static void groups_are_by_cause_and_function_and_rank_by_total(void **state)
{
	struct groups *groups = groups_new(GROUP_BY_CULPRIT);
	g_autoptr(GPtrArray) ranked = NULL;
	const struct group *first;

	add(groups, "load main", CAUSE_CPU, 100);
	add(groups, "fetch main", CAUSE_NETWORK, 50);
	add(groups, "fetch retry main", CAUSE_NETWORK, 70);
	add(groups, "fetch main", CAUSE_CPU, 30);

	ranked = groups_ranked(groups);
	first = ranked->pdata[0];
	assert_int_equal(ranked->len, 3);
	assert_int_equal(first->count, 2);
	assert_int_equal(first->total_ns, 120 * NS_PER_MS);
	assert_string_equal(first->worst->stack->frames[1].function, "retry");
	groups_free(groups);
}

static void stalls_without_a_culprit_group_by_cause_and_count_once_over(void **state)
{
	struct groups *groups = groups_new(GROUP_BY_CULPRIT);
	struct stall stall = { .state = STALL_OPEN, .cause = CAUSE_RUNQUEUE, .duration_ns = 9 };
	struct group *group = groups_add(groups, &stall);
	g_autoptr(GPtrArray) ranked = groups_ranked(groups);

	assert_int_equal(ranked->len, 0);
	stall.state = STALL_UNFINISHED;
	for (stall.pid = 1; stall.pid <= 2; stall.pid++)
		assert_ptr_equal(groups_add(groups, &stall), group);
	assert_int_equal(group->count, 2);
	stall.cause = CAUSE_THROTTLED;
	assert_ptr_not_equal(groups_add(groups, &stall), group);
	groups_free(groups);
}

static void endless_distinct_stalls_keep_the_total_and_a_late_heavy_group(void **state)
{
	const unsigned int distinct = 4 * GROUPS_MAX;
	struct groups *groups = groups_new(GROUP_BY_CULPRIT);
	g_autoptr(GPtrArray) ranked = NULL;

	for (unsigned int i = 0; i < distinct; i++) {
		g_autofree char *name = g_strdup_printf("f%u", i);

		add(groups, name, CAUSE_CPU, 100);
		if (i >= distinct / 2 && i % 64 == 0)
			add(groups, "late", CAUSE_CPU, 25);
	}
	ranked = groups_ranked(groups);
	assert_in_range(ranked->len, 1, GROUPS_MAX);
	assert_string_equal(((struct group *)ranked->pdata[0])->worst->culprit->function, "late");
	assert_int_equal(groups_total(groups).count, distinct + distinct / 128);
	groups_free(groups);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(groups_are_by_cause_and_function_and_rank_by_total),
		cmocka_unit_test(stalls_without_a_culprit_group_by_cause_and_count_once_over),
		cmocka_unit_test(endless_distinct_stalls_keep_the_total_and_a_late_heavy_group),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
