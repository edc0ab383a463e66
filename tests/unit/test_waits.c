#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "stacks.h"
#include "stall/doubt.h"

#define UV_WAIT "epoll_pwait uv__io_poll uv_run *main _start"
#define ASYNCIO_WAIT \
	"epoll_wait py:select py:_run_once py:BaseEventLoop.run_forever *py:<module> _start"

static struct wait_facts epoll_on(uint64_t instance, uint64_t sp, const struct stack *stack)
{
	return (struct wait_facts){
		.wait = { .kind = PROBE_EPOLL,
			  .file = instance,
			  .sp = sp,
			  .timeout_ns = PROBE_FOREVER },
		.stack = stack,
	};
}

static void poll_under_a_callback_is_nested(void **state)
{
	auto_stack own_stack = stack_of(UV_WAIT);
	auto_stack stack = stack_of("poll getaddrinfo *on_timer uv_run *main _start");
	struct wait_facts own = epoll_on(1, 1000, own_stack);
	/* Shallower than the loop's own wait, whose events take up the stack. */
	struct wait_facts other = { .wait = { .kind = PROBE_POLL, .sp = 2000 }, .stack = stack };

	assert_int_equal(wait_judge(&own, &other), PROBE_NESTED);
}

static void second_instance_under_a_callback_is_nested_even_if_its_stack_is_cut(void **state)
{
	auto_stack own_stack = stack_of(UV_WAIT);
	auto_stack whole = stack_of(
		"epoll_pwait uv__io_poll uv_run spawn *on_read uv__io_poll uv_run *main _start");
	auto_stack cut = stack_of("epoll_pwait uv__io_poll uv_run spawn ...");
	struct wait_facts own = epoll_on(1, 90000, own_stack), other = epoll_on(2, 1000, whole);

	assert_int_equal(wait_judge(&own, &other), PROBE_NESTED);
	assert_true(wait_is_under_a_loop(&other));
	assert_false(wait_is_under_a_loop(&own));
	other.stack = cut;
	assert_int_equal(wait_judge(&own, &other), PROBE_NESTED);
}

static void peek_at_the_own_instance_from_a_callback_is_nested_but_a_sleep_is_not(void **state)
{
	auto_stack own_stack = stack_of("epoll_wait aeMain *main _start");
	auto_stack stack =
		stack_of("epoll_wait aeProcessEvents *script *command aeMain *main _start");
	struct wait_facts own = epoll_on(1, 2000, own_stack), other = epoll_on(1, 1000, stack);

	assert_int_equal(wait_judge(&own, &other), PROBE_OWN);
	other.wait.timeout_ns = 0;
	assert_int_equal(wait_judge(&own, &other), PROBE_NESTED);
}

static void interpreter_may_reach_its_wait_through_other_native_frames(void **state)
{
	auto_stack own_stack = stack_of(ASYNCIO_WAIT);
	auto_stack stack = stack_of(
		"epoll_wait method vectorcall call py:select py:_run_once py:BaseEventLoop.run_forever *py:<module> _start");
	struct wait_facts own = epoll_on(1, 2000, own_stack), other = epoll_on(1, 1400, stack);

	other.wait.timeout_ns = 0;
	assert_int_equal(wait_judge(&own, &other), PROBE_OWN);
}

static void next_run_of_the_driver_leads(void **state)
{
	auto_stack stack = stack_of(ASYNCIO_WAIT);
	struct wait_facts own = epoll_on(1, 2000, stack), other = epoll_on(2, 2000, stack);

	assert_int_equal(wait_judge(&own, &other), PROBE_LEAD);
}

static void wait_for_the_loops_instance_is_own(void **state)
{
	struct wait_facts own = epoll_on(1, 2000, NULL);
	struct wait_facts other = { .wait = { .kind = PROBE_POLL }, .watches_loop = true };

	assert_int_equal(wait_judge(&own, &other), PROBE_OWN);
}

static void wait_with_a_listener_replaces_a_start_up_wait(void **state)
{
	struct wait_facts own = epoll_on(1, 2000, NULL), other = epoll_on(2, 1000, NULL);

	assert_int_equal(wait_judge(&own, &other), PROBE_NESTED);
	other.listens = true;
	assert_int_equal(wait_judge(&own, &other), PROBE_LEAD);
}

static void only_a_whole_stack_without_the_driver_has_left_the_loop(void **state)
{
	auto_stack own_stack = stack_of(UV_WAIT);
	auto_stack inside = stack_of("*work uv__io_poll uv_run *main _start");
	auto_stack after = stack_of("*work *main _start");
	auto_stack cut = stack_of("*work *recurse ...");
	auto_stack fiber = stack_of("*work fiber_start");
	struct wait_facts own = epoll_on(1, 2000, own_stack);

	assert_int_equal(stack_whereabouts(inside, &own), LOOP_INSIDE);
	assert_int_equal(stack_whereabouts(after, &own), LOOP_LEFT);
	assert_int_equal(stack_whereabouts(cut, &own), LOOP_UNKNOWN);
	assert_int_equal(stack_whereabouts(fiber, &own), LOOP_UNKNOWN);
}

static void loop_without_a_known_driver_is_never_left(void **state)
{
	auto_stack own_stack = stack_of("epoll_wait *main _start");
	auto_stack stack = stack_of("*work *main _start");
	struct wait_facts own = epoll_on(1, 2000, own_stack);

	assert_int_equal(stack_whereabouts(stack, &own), LOOP_UNKNOWN);
}

static void unread_interpreted_wait_has_a_driver_only_if_it_has_a_waker(void **state)
{
	auto_stack own_stack = stack_of("epoll_wait eval _start");
	auto_stack stack = stack_of("*py:work *py:<module> _start");
	struct wait_facts own = epoll_on(1, 2000, own_stack);

	own_stack->interpreter_unread = true;
	assert_int_equal(stack_whereabouts(stack, &own), LOOP_PERHAPS_LEFT);
	own.has_waker = true;
	assert_int_equal(stack_whereabouts(stack, &own), LOOP_LEFT);
}

static void culprit_is_a_library_rather_than_the_code_that_started_the_loop(void **state)
{
	auto_stack own = stack_of("read py:recv *py:handle py:_run py:run_forever *py:<module>");
	auto_stack library = stack_of("read py:recv py:_run py:run_forever *py:<module>");

	assert_string_equal(stack_culprit(own)->function, "handle");
	assert_string_equal(stack_culprit(library)->function, "recv");
}

static void one_stray_sample_does_not_pause_a_loop(void **state)
{
	struct doubt doubt = {};

	assert_false(doubt_weigh(&doubt, LOOP_LEFT));
	assert_true(doubt_weigh(&doubt, LOOP_INSIDE));
	assert_false(doubt_weigh(&doubt, LOOP_LEFT));
	assert_false(doubt_is_settled(&doubt));
	assert_false(doubt_weigh(&doubt, LOOP_LEFT));
	assert_true(doubt_is_settled(&doubt));
}

static void coming_back_to_the_wait_clears_up_a_perhaps(void **state)
{
	struct doubt doubt = {};

	doubt_weigh(&doubt, LOOP_PERHAPS_LEFT);
	assert_true(doubt_remains(&doubt, false));
	assert_false(doubt_remains(&doubt, true));
}

static void poll_that_serves_nobody_is_left_with_the_library_that_made_it(void **state)
{
	auto_stack own_stack = stack_of("poll curl_easy_perform *work _start");
	auto_stack stack = stack_of("*compute *work _start");
	struct wait_facts own = { .wait.kind = PROBE_POLL, .stack = own_stack };

	frame_string_release(own_stack->frames[1].module);
	own_stack->frames[1].module = frame_string("/usr/lib/libcurl.so.4");
	assert_int_equal(stack_whereabouts(stack, &own), LOOP_LEFT);
	own.serves = true;
	assert_int_equal(stack_whereabouts(stack, &own), LOOP_UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(poll_under_a_callback_is_nested),
		cmocka_unit_test(
			second_instance_under_a_callback_is_nested_even_if_its_stack_is_cut),
		cmocka_unit_test(
			peek_at_the_own_instance_from_a_callback_is_nested_but_a_sleep_is_not),
		cmocka_unit_test(interpreter_may_reach_its_wait_through_other_native_frames),
		cmocka_unit_test(next_run_of_the_driver_leads),
		cmocka_unit_test(wait_for_the_loops_instance_is_own),
		cmocka_unit_test(wait_with_a_listener_replaces_a_start_up_wait),
		cmocka_unit_test(only_a_whole_stack_without_the_driver_has_left_the_loop),
		cmocka_unit_test(loop_without_a_known_driver_is_never_left),
		cmocka_unit_test(unread_interpreted_wait_has_a_driver_only_if_it_has_a_waker),
		cmocka_unit_test(culprit_is_a_library_rather_than_the_code_that_started_the_loop),
		cmocka_unit_test(one_stray_sample_does_not_pause_a_loop),
		cmocka_unit_test(coming_back_to_the_wait_clears_up_a_perhaps),
		cmocka_unit_test(poll_that_serves_nobody_is_left_with_the_library_that_made_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
