/* The CPython reader against memory that changes or lies, in each version's layout. */
#include "fake_python.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define WHOLE "kernel callee inner:11 outer:11* Py_RunMain"
#define UNREAD "kernel callee _PyEval_EvalFrameDefault _PyEval_EvalFrameDefault Py_RunMain (unread)"

static struct space target;
static void *reader;

/* Runs `check` on each version, where the application's outer() has called a library's inner(). */
static void for_each_version(void (*check)(struct capture *capture))
{
	for (size_t i = 0; i < G_N_ELEMENTS(fake_versions); i++) {
		g_autofree char *version = NULL;
		struct capture capture;

		fake_start(&target, i);
		fake_call(&target, "outer", "/srv/app.py");
		fake_call(&target, "inner", "/usr/lib/python3.11/socket.py");
		assert_int_equal(python_runtime.open(&target, &reader, &version), 0);
		capture = fake_capture(&target);
		check(&capture);
		capture_clear(&capture);
		python_runtime.close(reader);
	}
}

static void take(struct capture *capture)
{
	g_clear_pointer(&capture->runtime, g_bytes_unref);
	python_runtime.capture(reader, capture);
}

/* A star marks the application's frames. */
static void expect(const struct capture *capture, const char *expected)
{
	struct stack *stack = fake_merge(reader, capture);
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned int i = 0; i < stack->depth; i++) {
		const struct frame *frame = &stack->frames[i];

		g_string_append_printf(text, "%s%s", i ? " " : "", frame->function);
		if (frame->line)
			g_string_append_printf(text, ":%u", frame->line);
		g_string_append(text, frame->own ? "*" : "");
	}
	g_string_append(text, stack->complete ? "" : " ...");
	g_string_append(text, stack->interpreter_unread ? " (unread)" : "");
	stack_unref(stack);
	assert_string_equal(text->str, expected);
}

#define EACH_VERSION(name)                                 \
	static void name##_check(struct capture *capture); \
	static void name(void **state)                     \
	{                                                  \
		for_each_version(name##_check);            \
	}                                                  \
	static void name##_check(struct capture *capture)

EACH_VERSION(python_frames_take_the_place_of_their_evaluators)
{
	take(capture);
	expect(capture, WHOLE);
}

EACH_VERSION(sample_is_named_after_the_process_has_gone)
{
	take(capture);
	target.gone = true;
	expect(capture, WHOLE);
}

EACH_VERSION(code_with_every_pointer_reused_gets_its_own_name)
{
	uint64_t name = fake_get(&target, target.codes[1] + target.at.code_name);
	struct capture later = fake_capture(&target);

	take(capture);
	fake_write(&target, name + target.at.text_ascii_data, "other", strlen("other"));
	take(&later);
	expect(&later, "kernel callee other:11 outer:11* Py_RunMain");
	expect(capture, WHOLE);
	capture_clear(&later);
}

EACH_VERSION(deeper_call_is_not_shown_under_the_earlier_native_frames)
{
	fake_call(&target, "later", "/srv/app.py");
	take(capture);
	expect(capture, "later:11* inner:11 outer:11* Py_RunMain");
}

EACH_VERSION(next_call_in_the_same_frame_is_not_shown_under_them_either)
{
	uint64_t code = fake_code(&target, "later", "/srv/app.py");

	fake_set(&target, target.frames[1] + target.at.frame_code, code);
	if (target.at.minor >= 11)
		fake_set(&target, target.frames[1] + target.at.frame_instruction,
			 fake_bytecode(&target, code));
	take(capture);
	expect(capture, "later:11* outer:11* Py_RunMain");
}

EACH_VERSION(late_read_counts_only_where_the_copy_confirms_it)
{
	const struct python_layout *at = &target.at;

	capture->late = true;
	take(capture);
	expect(capture, WHOLE);
	fake_set(&target, target.frames[1] + at->frame_instruction,
		 (at->minor >= 11 ? fake_bytecode(&target, target.codes[1]) : 0) + 2);
	take(capture);
	expect(capture, UNREAD);
}

EACH_VERSION(chain_that_ends_early_is_not_presented_as_whole)
{
	struct stack *stack;

	fake_set(&target, target.frames[1] + target.at.frame_previous, 0);
	take(capture);
	stack = fake_merge(reader, capture);
	assert_true(!stack->complete || stack->interpreter_unread);
	stack_unref(stack);
}

EACH_VERSION(cycle_of_frames_is_no_sample)
{
	fake_set(&target, target.frames[0] + target.at.frame_previous, target.frames[1]);
	take(capture);
	assert_null(capture->runtime);
}

EACH_VERSION(frame_without_code_leaves_the_interpreter_unread)
{
	fake_set(&target, target.frames[0] + target.at.frame_code, target.thread);
	take(capture);
	expect(capture, UNREAD);
}

EACH_VERSION(thread_with_no_state_leaves_the_interpreter_unread)
{
	capture->tls += 4096;
	take(capture);
	assert_null(capture->runtime);
}

static void name_is_qualified_from_the_module_before_3_11(void **state)
{
	g_autofree char *version = NULL;
	struct capture capture;

	fake_start(&target, 0);
	fake_call(&target, "get", "/srv/app.py");
	fake_define(&target, target.codes[0], "Cache.get");
	assert_int_equal(python_runtime.open(&target, &reader, &version), 0);
	capture = fake_capture(&target);
	take(&capture);
	expect(&capture, "kernel callee Cache.get:11* Py_RunMain");
	capture_clear(&capture);
	python_runtime.close(reader);
}

static void expect_refusal(const char *expected)
{
	g_autofree char *version = NULL;

	assert_int_equal(python_runtime.open(&target, &reader, &version), -ENOTSUP);
	assert_string_equal(version, expected);
}

static void builds_that_cannot_be_read_say_why(void **state)
{
	size_t newest = G_N_ELEMENTS(fake_versions) - 1;

	fake_start(&target, newest);
	fake_set(&target, target.runtime + target.at.debug_free_threaded, 1);
	expect_refusal("CPython 3.14.1 (free-threaded)");
	fake_start(&target, newest);
	fake_set(&target, target.runtime + fake_versions[newest].published.code_name, 4096);
	expect_refusal("CPython 3.14.1 (an unusual build)");
	fake_set(&target, target.version, 0x030e00a3);
	expect_refusal("CPython 3.14.0 (pre-release)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(python_frames_take_the_place_of_their_evaluators),
		cmocka_unit_test(sample_is_named_after_the_process_has_gone),
		cmocka_unit_test(code_with_every_pointer_reused_gets_its_own_name),
		cmocka_unit_test(deeper_call_is_not_shown_under_the_earlier_native_frames),
		cmocka_unit_test(next_call_in_the_same_frame_is_not_shown_under_them_either),
		cmocka_unit_test(late_read_counts_only_where_the_copy_confirms_it),
		cmocka_unit_test(chain_that_ends_early_is_not_presented_as_whole),
		cmocka_unit_test(cycle_of_frames_is_no_sample),
		cmocka_unit_test(frame_without_code_leaves_the_interpreter_unread),
		cmocka_unit_test(thread_with_no_state_leaves_the_interpreter_unread),
		cmocka_unit_test(name_is_qualified_from_the_module_before_3_11),
		cmocka_unit_test(builds_that_cannot_be_read_say_why),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
