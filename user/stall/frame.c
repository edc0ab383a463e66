#include "stall/frame.h"

/* In GLib 2.74, interning a string races with its last release. */
static GMutex strings_lock;

char *frame_string(const char *text)
{
	char *string;

	if (!text)
		return NULL;
	g_mutex_lock(&strings_lock);
	string = g_ref_string_new_intern(text);
	g_mutex_unlock(&strings_lock);
	return string;
}

void frame_string_release(char *string)
{
	if (!string)
		return;
	g_mutex_lock(&strings_lock);
	g_ref_string_release(string);
	g_mutex_unlock(&strings_lock);
}

static char *acquire(char *string)
{
	return string ? g_ref_string_acquire(string) : NULL;
}

struct frame frame_copy(const struct frame *frame)
{
	struct frame copy = *frame;

	copy.function = acquire(frame->function);
	copy.module = acquire(frame->module);
	copy.build_id = acquire(frame->build_id);
	copy.file = acquire(frame->file);
	return copy;
}

void frame_clear(struct frame *frame)
{
	g_clear_pointer(&frame->function, frame_string_release);
	g_clear_pointer(&frame->module, frame_string_release);
	g_clear_pointer(&frame->build_id, frame_string_release);
	g_clear_pointer(&frame->file, frame_string_release);
}

bool frame_same_function(const struct frame *a, const struct frame *b)
{
	return a->function == b->function && a->module == b->module && a->file == b->file &&
	       a->lang == b->lang && (a->function || a->entry == b->entry);
}

unsigned int frame_function_hash(const struct frame *frame)
{
	return frame->function ? g_direct_hash(frame->function) : (unsigned int)frame->entry;
}

struct stack *stack_new(void)
{
	return g_atomic_rc_box_new0(struct stack);
}

void stack_push(struct stack *stack, struct frame frame)
{
	enum {
		GROWTH = 16
	};

	if (stack->depth % GROWTH == 0)
		stack->frames = g_renew(struct frame, stack->frames, stack->depth + GROWTH);
	stack->frames[stack->depth++] = frame;
}

struct stack *stack_ref(struct stack *stack)
{
	return stack ? g_atomic_rc_box_acquire(stack) : NULL;
}

static void stack_clear(void *data)
{
	struct stack *stack = data;

	for (unsigned int i = 0; i < stack->depth; i++)
		frame_clear(&stack->frames[i]);
	g_free(stack->frames);
}

void stack_unref(struct stack *stack)
{
	if (stack)
		g_atomic_rc_box_release_full(stack, stack_clear);
}

gboolean stack_equal(const void *a, const void *b)
{
	const struct stack *x = a, *y = b;

	if (x->depth != y->depth)
		return FALSE;
	for (unsigned int i = 0; i < x->depth; i++)
		if (!frame_same_function(&x->frames[i], &y->frames[i]) ||
		    x->frames[i].line != y->frames[i].line)
			return FALSE;
	return TRUE;
}

unsigned int stack_hash(const void *stack)
{
	const struct stack *s = stack;
	unsigned int hash = s->depth;

	for (unsigned int i = 0; i < s->depth; i++)
		hash = hash * 31 + frame_function_hash(&s->frames[i]) + s->frames[i].line;
	return hash;
}
