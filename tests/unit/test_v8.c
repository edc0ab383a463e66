#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fake_node.h"

#define WHOLE_STACK "leaf:1 hot:2 warm:3 cold:4 "
#define DROPPED "dropped"

static struct space node;
static struct capture capture;
static void *reader;

static int start(void **state)
{
	g_autofree char *version = NULL;

	fake_node_build(&node, state && *state ? *(size_t *)*state : 1);
	return v8_runtime.open(&node, &reader, &version);
}

static int stop(void **state)
{
	capture_clear(&capture);
	v8_runtime.close(reader);
	return 0;
}

static void take_sample(void)
{
	capture = fake_node_capture(&node);
	v8_runtime.capture(reader, &capture);
}

/* The stack, or NULL if the sample is dropped. */
static struct stack *merge(void)
{
	struct stack *stack = stack_new();

	if (v8_runtime.merge(reader, &capture, node.frames, FAKE_FRAMES, stack))
		g_clear_pointer(&stack, stack_unref);
	return stack;
}

static void expect(const char *expected)
{
	struct stack *stack = merge();
	g_autoptr(GString) text = g_string_new(stack ? "" : DROPPED);

	for (unsigned int i = 0; stack && i < stack->depth; i++)
		if (stack->frames[i].lang == LANG_JS)
			g_string_append_printf(text, "%s:%u ", stack->frames[i].function,
					       stack->frames[i].line);
	stack_unref(stack);
	assert_string_equal(text->str, expected);
}

static void reuse_closure_of(int frame)
{
	put(&node, node.functions[frame].closure, node.layout.release.closure_shared,
	    node.leaf.shared);
	put(&node, node.functions[frame].closure, node.layout.release.closure_shared + V8_WORD,
	    node.script);
}

static void every_tier_is_named_in_every_release(void **state)
{
	for (size_t release = 0; release < G_N_ELEMENTS(fake_releases); release++) {
		assert_int_equal(start(&(void *){ &release }), 0);
		take_sample();
		expect(WHOLE_STACK);
		stop(NULL);
	}
}

static void module_url_becomes_a_path(void **state)
{
	struct stack *stack;

	take_sample();
	stack = merge();
	assert_string_equal(stack->frames[0].file, "/srv/my app.mjs");
	assert_true(stack->frames[0].own && stack->frames[0].inlined && !stack->frames[1].inlined);
	stack_unref(stack);
}

static void closure_reused_after_the_sample_keeps_its_name(void **state)
{
	take_sample();
	for (int frame = 0; frame < FAKE_FRAMES; frame++)
		reuse_closure_of(frame);
	expect(WHOLE_STACK);
}

static void closure_reused_before_it_is_noted_drops_the_sample(void **state)
{
	for (int frame = 0; frame < FAKE_FRAMES; frame++) {
		assert_int_equal(start(NULL), 0);
		reuse_closure_of(frame);
		take_sample();
		expect(DROPPED);
		stop(NULL);
	}
}

static void script_is_not_taken_for_a_builtin_that_reuses_its_closure(void **state)
{
	put(&node, node.leaf.shared, node.layout.release.shared_script, 0);
	reuse_closure_of(COLD);
	take_sample();
	expect(DROPPED);
}

static void builtin_with_stale_bytecode_in_its_frame_is_accepted(void **state)
{
	put(&node, node.functions[COLD].shared, node.layout.release.shared_script, 0);
	take_sample();
	expect("leaf:1 hot:2 warm:3 ");
}

static void late_note_needs_more_proof_than_its_context(void **state)
{
	set_slot(&node, COLD, V8_FP_BYTECODE, 0);
	take_sample();
	expect("leaf:1 hot:2 warm:3 cold:1 ");
	capture.late = true;
	expect(DROPPED);
}

static void without_notes_no_caller_is_shown_past_an_unread_frame(void **state)
{
	struct stack *stack;

	capture = fake_node_capture(&node);
	reuse_closure_of(WARM);
	expect("leaf:1 hot:2 ");
	stack = merge();
	assert_true(stack->interpreter_unread);
	stack_unref(stack);
}

static void object_being_moved_is_followed(void **state)
{
	uint64_t old = node.functions[COLD].shared, copy = fake_allocate(&node, 48);

	take_sample();
	fake_write(&node, copy, node.memory + (old - V8_TAG - FAKE_BASE), 48);
	put(&node, old, 0, copy);
	expect(WHOLE_STACK);
}

static void frameless_stub_is_seen_through(void **state)
{
	struct machine_frame *frame = &node.frames[HOT];

	fake_write(&node, frame->sp + V8_WORD, &frame->pc, sizeof(frame->pc));
	frame->pc = 0x400000;
	frame->generated = false;
	take_sample();
	expect(WHOLE_STACK);
}

static void endless_inlining_leaves_the_function_at_its_first_line(void **state)
{
	put(&node, node.inlinings, 16, packed_position("leaf", 0));
	take_sample();
	expect("hot:1 warm:3 cold:4 ");
}

static void endless_string_drops_the_sample(void **state)
{
	uint64_t name = new_indirect_string(&node, FAKE_CONS, 4, 0, 0);

	put(&node, name, 16, name);
	put(&node, node.leaf.scope, 32, name);
	take_sample();
	expect(DROPPED);
}

static void name_that_is_not_valid_text_is_made_so(void **state)
{
	static const gunichar2 units[] = { 0xd835, 0xdc65, 0xd800, 0, 'a' };
	uint64_t name = new_object(&node, 0, 32);

	put32(&node, name, 12, G_N_ELEMENTS(units));
	fake_write(&node, name - V8_TAG + 16, units, sizeof(units));
	put(&node, node.leaf.scope, 32, name);
	take_sample();
	expect("\U0001d465\ufffd\ufffda:1 hot:2 warm:3 cold:4 ");
}

static void expect_refusal(int major, int minor, int tagged_size)
{
	g_autofree char *version = NULL;

	fake_node_symbols(&node, major, minor, tagged_size);
	assert_int_equal(v8_runtime.open(&node, &reader, &version), -ENOTSUP);
	assert_string_equal(version, "Node 1.2.3");
}

static void unknown_release_and_compressed_pointers_are_refused(void **state)
{
	expect_refusal(11, 4, V8_WORD);
	expect_refusal(11, 3, 4);
}

static void random_damage_is_survived(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint8_t input[120];

	for (int round = 0; round < 3000; round++) {
		for (size_t i = 0; i < sizeof(input); i++)
			input[i] = g_rand_int(random);
		fake_node_read_damaged(input, sizeof(input));
	}
}

#define with_node(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_tier_is_named_in_every_release),
		with_node(module_url_becomes_a_path),
		with_node(closure_reused_after_the_sample_keeps_its_name),
		cmocka_unit_test(closure_reused_before_it_is_noted_drops_the_sample),
		with_node(script_is_not_taken_for_a_builtin_that_reuses_its_closure),
		with_node(builtin_with_stale_bytecode_in_its_frame_is_accepted),
		with_node(late_note_needs_more_proof_than_its_context),
		with_node(without_notes_no_caller_is_shown_past_an_unread_frame),
		with_node(object_being_moved_is_followed),
		with_node(frameless_stub_is_seen_through),
		with_node(endless_inlining_leaves_the_function_at_its_first_line),
		with_node(endless_string_drops_the_sample),
		with_node(name_that_is_not_valid_text_is_made_so),
		cmocka_unit_test(unknown_release_and_compressed_pointers_are_refused),
		cmocka_unit_test(random_damage_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
