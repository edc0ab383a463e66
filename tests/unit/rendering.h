/* Stalls to render, for the tests of grouping and output. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/clock.h"
#include "output/renderer.h"
#include "stall/copy.h"

#define SOME_TIME_NS (UINT64_C(1741921632481) * NS_PER_MS) /* 2025-03-14T03:07:12.481Z */

/* A stack through functions such as "inner outer", at lines 10, 11 and so on of /srv/app.c. */
static inline struct stack *stack_through(const char *functions)
{
	g_auto(GStrv) names = g_strsplit(functions, " ", -1);
	struct stack *stack = stack_new();

	for (unsigned int i = 0; names[i]; i++)
		stack_push(stack, (struct frame){ .function = frame_string(names[i]),
						  .module = frame_string("/srv/app"),
						  .file = frame_string("/srv/app.c"),
						  .line = 10 + i });
	return stack;
}

/* A stall that has ended, and blames the innermost function. Free it with stall_free(). */
static inline struct stall *stall_in(const char *functions, enum cause cause, uint64_t ms)
{
	static uint64_t last_id;
	struct stack *stack = stack_through(functions);
	struct stall *stall = stall_copy(&(struct stall){
		.id = ++last_id,
		.state = STALL_ENDED,
		.loop = 1,
		.pid = 4121,
		.tid = 4121,
		.comm = "api",
		.time_ns = SOME_TIME_NS,
		.duration_ns = ms * NS_PER_MS,
		.time.blocked_ns = ms * NS_PER_MS,
		.cause = cause,
		.stack = stack,
		.culprit = stack->frames,
	});

	stack_unref(stack);
	return stall;
}

static inline unsigned int occurrences(const char *text, const char *part)
{
	unsigned int count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static inline void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("no \"%s\" in:\n%s", part, text);
}
