/* The lines under a stall's heading. */
#include "base/clock.h"
#include "base/printable.h"
#include "output/describe.h"

/* How many frames are shown of each part of a stack. */
enum {
	KERNEL_FRAMES = 5,
	CALLEE_FRAMES = 5,
	CALLER_FRAMES = 10,
	BLOCKER_FRAMES = 6,
};

struct lines {
	describe_line_fn *line;
	void *arg;
};

static G_GNUC_PRINTF(3, 4) void say(const struct lines *to, const char *label, const char *format,
				    ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = printable_vformat(format, args);
	va_end(args);
	to->line(label, text, to->arg);
}

static void say_frame(const struct lines *to, const char *label, const struct frame *frame)
{
	g_autofree char *text = describe_frame(frame);

	to->line(label, text, to->arg);
}

/* Of more than `most` frames, shows the first `head`, a count of those left out, and the last. */
static void say_frames(const struct lines *to, const char *label, const struct stack *stack,
		       unsigned int from, unsigned int end, unsigned int most, unsigned int head)
{
	unsigned int left_out = end - from > most + 1 ? end - from - most : 0;

	for (unsigned int i = from; i < end; i++, label = "") {
		if (left_out && i == from + head) {
			say(to, label, "... %u more", left_out);
			i += left_out - 1;
		} else {
			say_frame(to, label, &stack->frames[i]);
		}
	}
}

unsigned int kernel_depth(const struct stack *stack)
{
	unsigned int depth = 0;

	while (depth < stack->depth && stack->frames[depth].lang == LANG_KERNEL)
		depth++;
	return depth;
}

/* The stack's depth if the culprit is not on it. */
static unsigned int find_culprit(const struct stall *stall, unsigned int from)
{
	const struct stack *stack = stall->stack;

	for (unsigned int i = from; stall->culprit && i < stack->depth; i++)
		if (frame_same_function(&stack->frames[i], stall->culprit))
			return i;
	return stack->depth;
}

/* Below a script's outermost frame there is only its interpreter, and below main() only libc. */
static unsigned int callers_end(const struct stack *stack, unsigned int culprit)
{
	enum lang lang = stack->frames[culprit].lang;
	unsigned int end = stack->depth;

	while (stack->frames[end - 1].lang != lang)
		end--;
	for (unsigned int i = end; lang == LANG_NATIVE && i > culprit; i--)
		if (!g_strcmp0(stack->frames[i - 1].function, "main"))
			return i;
	return end;
}

static void say_stack(const struct lines *to, const struct stall *stall)
{
	const struct stack *stack = stall->stack;
	unsigned int user, culprit;

	if (!stack || !stack->depth) {
		if (stall->culprit)
			say_frame(to, "in", stall->culprit);
		return;
	}
	user = kernel_depth(stack);
	culprit = find_culprit(stall, user);
	if (stall->cause == CAUSE_KERNEL || stall->cause == CAUSE_FAULT)
		say_frames(to, "kernel", stack, 0, user, KERNEL_FRAMES, KERNEL_FRAMES - 1);
	if (!stall->culprit) {
		say_frames(to, "at", stack, user, stack->depth, CALLEE_FRAMES, CALLEE_FRAMES);
		return;
	}
	say_frames(to, "at", stack, user, culprit, CALLEE_FRAMES, 2);
	say_frame(to, "in", stall->culprit);
	if (culprit < stack->depth)
		say_frames(to, "from", stack, culprit + 1, callers_end(stack, culprit),
			   CALLER_FRAMES, CALLER_FRAMES);
}

static void say_blocker(const struct lines *to, const struct blocker *blocker)
{
	g_autofree char *thread = describe_thread(blocker->comm, blocker->pid, blocker->tid);
	const struct stack *stack = blocker->stack;

	say(to, "blocker", "%s", thread);
	if (stack)
		say_frames(to, "  at", stack, kernel_depth(stack), stack->depth, BLOCKER_FRAMES,
			   BLOCKER_FRAMES);
}

static const char *comma(const GString *list)
{
	return list->len ? ", " : "";
}

static void say_time(const struct lines *to, const struct time_split *time)
{
	const struct {
		const char *name;
		uint64_t ns;
	} parts[] = {
		{ "running", time->running_ns },
		{ "blocked", time->blocked_ns },
		{ "waiting for a CPU", time->runqueue_ns },
		{ "throttled", time->throttled_ns },
	};
	g_autoptr(GString) list = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		if (parts[i].ns >= NS_PER_US)
			g_string_append_printf(list, "%s%s %s", comma(list), parts[i].name,
					       describe_duration(parts[i].ns).text);
	if (list->len)
		say(to, "time", "%s", list->str);
}

static void say_waiting(const struct lines *to, const struct waiting *waiting)
{
	g_autoptr(GString) list = g_string_new(NULL);

	if (waiting->ready)
		g_string_append(list, describe_quantity(waiting->ready, "ready descriptor").text);
	if (waiting->queued)
		g_string_append_printf(list, "%s%s queued", comma(list),
				       describe_quantity(waiting->queued, "connection").text);
	if (waiting->queued && waiting->port)
		g_string_append_printf(list, " on :%u", waiting->port);
	if (list->len)
		say(to, "held up", "%s", list->str);
}

static void say_facts(const struct lines *to, const struct stall *stall)
{
	if (stall->resource)
		say(to, "on", "%s", stall->resource);
	if (stall->blocker)
		say_blocker(to, stall->blocker);
	say_time(to, &stall->time);
	if (stall->unsampled_ns > stall->duration_ns / 2)
		say(to, "sampled", "no stack for %s of it",
		    describe_duration(stall->unsampled_ns).text);
	if (stall->waiting)
		say_waiting(to, stall->waiting);
}

static void say_remedies(const struct lines *to, const struct remedies *done)
{
	if (done->shed.present && done->shed.skipped)
		say(to, "shed", "skipped: %s", done->shed.skipped);
	else if (done->shed.present)
		say(to, "shed", "%s handled by %s",
		    describe_quantity(done->shed.events, "event").text,
		    describe_quantity(done->shed.spares, "spare thread").text);

	if (done->steer.present && done->steer.skipped)
		say(to, "steered", "skipped: %s", done->steer.skipped);
	else if (done->steer.present)
		say(to, "steered", "%s to other workers",
		    describe_quantity(done->steer.connections, "new connection").text);

	if (done->kill.present && done->kill.skipped)
		say(to, "killed", "skipped: %s", done->kill.skipped);
	else if (done->kill.present && done->kill.signal)
		say(to, "killed", "with %s", done->kill.signal);
}

void describe_stall(const struct stall *stall, unsigned int parts, describe_line_fn *line,
		    void *arg)
{
	const struct lines to = { line, arg };

	if (parts & PART_STACK)
		say_stack(&to, stall);
	if (parts & PART_FACTS)
		say_facts(&to, stall);
	if (parts & PART_REMEDIES)
		say_remedies(&to, &stall->remedies);
}
