#include "stack/python/moment.h"

/* With its inline caches. */
#define INSTRUCTION_MAX_BYTES 22

bool python_is_evaluator(const struct machine_frame *frame)
{
	const char *function = machine_frame_outermost(frame)->function;

	return function && g_str_has_prefix(function, "_PyEval_EvalFrameDefault");
}

/* Import finds an extension by the name of its file, so here that name is no guess. */
bool python_is_extension(const struct machine_frame *frame, const char *name)
{
	const char *file = frame->names->module ? strrchr(frame->names->module, '/') : NULL;

	return file && g_str_has_prefix(file + 1, name) && file[1 + strlen(name)] == '.';
}

/* Greenlets take turns on one C stack. Beyond this one's base are the leavings of others. */
static void cut_at_greenlet(struct python_moment *moment)
{
	bool evaluating = false;

	for (unsigned int i = 0; i < moment->count; i++) {
		evaluating |= python_is_evaluator(&moment->frames[i]);
		if (evaluating && python_is_extension(&moment->frames[i], "_greenlet")) {
			moment->count = i + 1;
			moment->in_greenlet = true;
		}
	}
}

static unsigned int next_evaluator(const struct python_moment *moment, unsigned int index)
{
	while (index < moment->count && !python_is_evaluator(&moment->frames[index]))
		index++;
	return index;
}

static void match_anchors(struct python_moment *moment)
{
	unsigned int index = 0;

	for (unsigned int i = 0; i < moment->sample->frames->len; i++) {
		uint64_t anchor = python_sample_frame(moment->sample, i)->anchor;

		while (index < moment->count && anchor >= moment->frames[index].cfa)
			index++;
		if (!anchor) /* the walk was cut short before it came to one */
			moment->hosts[i] = moment->hosts[i - 1];
		else if (index < moment->count && anchor >= moment->frames[index].sp)
			moment->hosts[i] = index;
		else
			moment->hosts[i] = moment->count;
	}
}

/* The evaluator of the thread's or the greenlet's first Python frame, or `count`. */
static unsigned int first_evaluator(const struct python_moment *moment)
{
	if (moment->complete || moment->in_greenlet)
		for (unsigned int i = moment->count; i-- > 0;)
			if (python_is_evaluator(&moment->frames[i]))
				return i;
	return moment->count;
}

/* In 3.9, each frame has the next evaluator. A walk cut short has no anchors if all share one. */
static void match_in_order(struct python_moment *moment)
{
	unsigned int index = 0;

	for (unsigned int i = 0; i < moment->sample->frames->len; i++) {
		index = next_evaluator(moment, index);
		moment->hosts[i] = index;
		index += index < moment->count && !moment->sample->truncated;
	}
}

static bool has_word_in(const uint64_t *words, size_t count, uint64_t start, uint64_t size)
{
	for (size_t i = 0; i < count; i++)
		if (pointer_at(words, i * sizeof(*words)) - start < size)
			return true;
	return false;
}

bool python_moment_refers_to(const struct python_moment *moment, uint64_t start, uint64_t size)
{
	const struct capture *capture = moment->capture;
	size_t copied = 0;
	const void *stack = capture->stack ? g_bytes_get_data(capture->stack, &copied) : NULL;

	if (moment->callees < moment->count)
		copied = MIN(copied,
			     moment->frames[moment->callees].cfa - capture->regs[CAPTURE_SP]);
	return has_word_in(capture->regs, CAPTURE_REGS, start, size) ||
	       has_word_in(stack, copied / sizeof(uint64_t), start, size);
}

/*
 * The evaluator's instruction pointer is in a register, or saved on the stack by it or by a
 * callee. It shows which code was running, whereas a frame's address is reused by the next call.
 */
static bool runs_innermost_code(const struct python_moment *moment)
{
	const struct python_frame *frame = python_sample_frame(moment->sample, 0);
	const struct python_code *code = frame->code;

	/* The time of a block that has since ended must not go to a later line. */
	if (moment->capture->late && moment->capture->in_kernel)
		return python_moment_refers_to(moment, code->head.bytecode + frame->offset,
					       INSTRUCTION_MAX_BYTES + 1);
	return python_moment_refers_to(moment, code->head.bytecode, code->bytecode_size);
}

static bool is_steady(const struct python_moment *moment)
{
	if (moment->callees != moment->hosts[0])
		return false;
	/* Native code that could not be unwound to its end leaves nothing to compare. */
	if (moment->callees == moment->count)
		return !moment->complete;
	return runs_innermost_code(moment);
}

/* After the thread has moved on, the frames go to the innermost evaluator that both stacks have. */
static void fall_back(struct python_moment *moment, bool anchored)
{
	unsigned int length = moment->sample->frames->len;
	unsigned int common = anchored ? moment->count : first_evaluator(moment);
	unsigned int moved = anchored ? 0 : length;

	for (; moved < length; moved++) {
		unsigned int host = moment->hosts[moved];

		if (host < moment->count && python_is_evaluator(&moment->frames[host])) {
			common = host;
			break;
		}
	}
	for (unsigned int i = 0; i < moved; i++)
		moment->hosts[i] = common;
}

/* Recursion may have gone deeper since the copy, which leaves outer frames with no evaluator. */
static void place_surplus(struct python_moment *moment)
{
	unsigned int last = first_evaluator(moment);

	for (unsigned int i = 1; i < moment->sample->frames->len; i++)
		if (moment->hosts[i] == moment->count && last < moment->count)
			moment->hosts[i] = MAX(last, moment->hosts[i - 1]);
}

void python_moment_match(struct python_moment *moment)
{
	bool anchored;

	cut_at_greenlet(moment);
	moment->callees = next_evaluator(moment, 0);
	if (!moment->sample)
		return;
	anchored = python_sample_frame(moment->sample, 0)->anchor;
	moment->hosts = g_new(unsigned int, moment->sample->frames->len);
	if (anchored)
		match_anchors(moment);
	else
		match_in_order(moment);
	moment->callees = MIN(moment->callees, moment->hosts[0]);
	moment->steady = is_steady(moment);
	if (!moment->steady && moment->capture->late) {
		moment->sample = NULL;
		return;
	}
	if (!moment->steady)
		fall_back(moment, anchored);
	place_surplus(moment);
}
