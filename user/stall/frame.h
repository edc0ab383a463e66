/* Named frames and stacks: what unwinding produces and records carry. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum lang {
	LANG_NATIVE,
	LANG_KERNEL,
	LANG_PYTHON,
	LANG_JS,
	LANG_COUNT
};

/*
 * Each string is NULL if unknown, and otherwise from frame_string(), so equal text is an equal
 * pointer. The text comes from a target and may hold any byte.
 */
struct frame {
	char *function;
	char *module; /* the path as the target sees it, "[kernel]" or "[vdso]" */
	char *build_id; /* in hex */
	char *file;
	uint64_t offset; /* the address in the module, as addr2line takes it */
	uint64_t entry; /* the same for the function's start: tells nameless functions apart */
	uint32_t line;
	enum lang lang;
	bool inlined;
	bool own; /* the application's own code; not recorded */
};

/* What a language runtime was doing, where its frames alone would not say. */
enum activity {
	ACTIVITY_NONE,
	ACTIVITY_GC,
	ACTIVITY_REGEX,
	ACTIVITY_JSON,
	ACTIVITY_GIL
};

/* Counted by reference, and not changed once it is shared. */
struct stack {
	struct frame *frames; /* innermost first */
	unsigned int depth;
	enum activity activity;
	bool complete; /* the outermost frame is the thread's first, and none is missing */
	bool interpreter_unread; /* an interpreter is running here and its frames are not shown */
};

/* A new reference to the interned copy of `text`, or NULL for NULL. */
char *frame_string(const char *text);
void frame_string_release(char *string); /* takes NULL */
/* A copy with references of its own. */
struct frame frame_copy(const struct frame *frame);
void frame_clear(struct frame *frame);
bool frame_same_function(const struct frame *a, const struct frame *b);
unsigned int frame_function_hash(const struct frame *frame);

struct stack *stack_new(void);
/* Adds the next frame outwards, and takes over its strings. */
void stack_push(struct stack *stack, struct frame frame);
struct stack *stack_ref(struct stack *stack); /* takes NULL */
void stack_unref(struct stack *stack); /* takes NULL */
/* Stacks are equal when they pass through the same lines of the same functions. */
gboolean stack_equal(const void *a, const void *b);
unsigned int stack_hash(const void *stack);
