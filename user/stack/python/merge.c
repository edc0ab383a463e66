#include "stack/python/merge.h"

#include "stack/python/lines.h"
#include "stack/python/qualname.h"

/* A search of the live process counts only if it ends in the name that was copied. */
static bool qualifies(const char *qualified, const char *name)
{
	const char *dot = qualified ? strrchr(qualified, '.') : NULL;

	return dot && g_strcmp0(dot + 1, name) == 0;
}

static void decode_names(const struct python *python, struct python_code *code, uint64_t globals)
{
	g_autofree char *name = python_copy_text(&code->name);
	g_autofree char *qualified = globals ? python_qualname(python, code, globals) : NULL;

	code->function = g_strdup(qualifies(qualified, name) ? qualified : name);
	code->path = python_copy_text(&code->file);
	code->decoded = true;
}

static void push_python(const struct python *python, const struct python_frame *frame,
			struct stack *stack)
{
	struct python_code *code = frame->code;
	const struct python_copy *lines = &code->lines;
	struct frame named = { .lang = LANG_PYTHON };

	if (!code->decoded)
		decode_names(python, code, frame->globals);
	named.function = frame_string(code->function);
	named.file = frame_string(code->path);
	if (lines->bytes)
		named.line = python_line(python->at.minor, lines->bytes + lines->start,
					 lines->size - lines->start, code->head.first_line,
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
