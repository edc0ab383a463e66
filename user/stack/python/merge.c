#include "stack/python/merge.h"

#include "stack/python/lines.h"
#include "stack/python/qualname.h"

/* A search of the live process counts only if it ends in the name that was copied. */
static bool qualifies(const char *qualified, const char *name)
{
	const char *dot = qualified ? strrchr(qualified, '.') : NULL;

	return dot && g_strcmp0(dot + 1, name) == 0;
}

const struct frame *python_name(const struct python *python, const struct python_frame *frame)
{
	struct python_code *code = frame->code;
	g_autofree char *name = NULL, *qualified = NULL, *file = NULL;

	if (code->named.lang == LANG_PYTHON)
		return &code->named;
	name = python_copy_text(&code->name);
	file = python_copy_text(&code->file);
	if (frame->globals)
		qualified = python_qualname(python, code, frame->globals);
	code->named = (struct frame){
		.function = frame_string(qualifies(qualified, name) ? qualified : name),
		.file = frame_string(file),
		.lang = LANG_PYTHON,
	};
	return &code->named;
}

static void push_python(const struct python *python, const struct python_frame *frame,
			struct stack *stack)
{
	const struct python_copy *lines = &frame->code->lines;
	struct frame named = frame_copy(python_name(python, frame));

	if (lines->bytes)
		named.line = python_line(python->at.minor, lines->bytes + lines->start,
					 lines->size - lines->start, frame->code->head.first_line,
					 frame->offset);
	stack_push(stack, named);
}

static void drop_frames(struct stack *stack)
{
	while (stack->depth)
		frame_clear(&stack->frames[--stack->depth]);
}

static void merge_frames(const struct python *python, const struct python_moment *moment,
			 struct stack *stack)
{
	const struct python_sample *sample = moment->sample;
	const char *interpreter = NULL; /* its module, from the first Python frame on */
	unsigned int next = 0, length = sample->frames->len;

	for (unsigned int i = moment->steady ? 0 : moment->hosts[0]; i < moment->count; i++) {
		const struct machine_frame *frame = &moment->frames[i];

		if (next < length && moment->hosts[next] == i) {
			interpreter = frame->names->module;
			while (next < length && moment->hosts[next] == i)
				push_python(python, python_sample_frame(sample, next++), stack);
		} else if (next == length && (sample->truncated || python_is_evaluator(frame))) {
			stack->complete = false;
			stack->interpreter_unread = !sample->truncated;
			return;
		} else if (next == length || !interpreter || frame->names->module != interpreter) {
			/* How the interpreter gets from one frame to the next is left out. */
			if (!python_is_evaluator(frame))
				machine_frame_push(frame, stack);
		}
	}
	if (next < length)
		stack->complete = false;
	while (next < length)
		push_python(python, python_sample_frame(sample, next++), stack);
}

void python_merge(const struct python *python, const struct python_moment *moment,
		  struct stack *stack)
{
	if (!moment->sample) {
		for (unsigned int i = 0; i < moment->count; i++)
			machine_frame_push(&moment->frames[i], stack);
		stack->interpreter_unread = moment->callees < moment->count;
		return;
	}
	/* The frames read later are a sample too, but not of what the kernel was called from. */
	if (!moment->steady)
		drop_frames(stack);
	merge_frames(python, moment, stack);
}
