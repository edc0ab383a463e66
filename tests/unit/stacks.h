/* Stacks for tests, written as text. */
#pragma once

#include "stall/frame.h"

/*
 * Innermost first, with spaces between. "k:name" is a kernel frame and "py:name" a Python one, a
 * leading "*" marks the application's own code, and a last "..." a stack that was cut short.
 */
static inline struct stack *stack_of(const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);
	struct stack *stack = stack_new();

	stack->complete = !g_str_has_suffix(text, "...");
	for (char **word = words; *word && strcmp(*word, "...") != 0; word++) {
		const char *name = *word + (**word == '*');
		struct frame frame = { .own = **word == '*',
				       .module = frame_string("/bin/server") };

		if (g_str_has_prefix(name, "k:"))
			frame.lang = LANG_KERNEL;
		else if (g_str_has_prefix(name, "py:"))
			frame.lang = LANG_PYTHON;
		frame.function = frame_string(frame.lang ? strchr(name, ':') + 1 : name);
		frame.offset = g_str_hash(name);
		stack_push(stack, frame);
	}
	return stack;
}

static inline void stack_release(struct stack **stack)
{
	stack_unref(*stack);
}

#define auto_stack __attribute__((cleanup(stack_release))) struct stack *
