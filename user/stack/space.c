#include "stack/space.h"

#include <errno.h>

#include "base/diag.h"
#include "stack/space_private.h"
#include "stack/walk.h"

struct space *space_new(struct symbols *symbols, pid_t pid, char *const *app_roots)
{
	struct space *space = g_new0(struct space, 1);

	space->pid = pid;
	space->reader_tid = pid;
	if (app_roots && *app_roots)
		space->app_roots = g_strdupv((char **)app_roots);
	layout_init(&space->layout, symbols);
	return space;
}

void space_free(struct space *space)
{
	if (!space)
		return;
	runtime_clear(&space->runtime);
	layout_clear(&space->layout);
	g_strfreev(space->app_roots);
	g_free(space);
}

static bool check_readable(struct space *space)
{
	space->stuck =
		!space->retired && space->may_be_read && !space->may_be_read(space->guard_arg);
	return !space->retired && !space->stuck;
}

static void find_runtime(struct space *space)
{
	struct runtime *runtime = &space->runtime;

	if (runtime->version || !check_readable(space))
		return;
	runtime_search(runtime, space, space->layout.generation);
	if (runtime_is_unreadable(runtime) &&
	    symbols_first_mention(space->layout.symbols, runtime->version))
		diag("cannot read the frames of %s, so its stacks show only native frames. "
		     "Use a supported version, or a newer loopwatch.",
		     runtime->version);
}

void space_prepare(struct space *space)
{
	if (!space->layout.read_us && check_readable(space))
		layout_refresh(&space->layout, space->pid, LAYOUT_UNKNOWN_ADDRESS);
	symbols_kernel(space->layout.symbols);
	find_runtime(space);
}

void space_retire(struct space *space)
{
	space->retired = true;
}

void space_guard(struct space *space, bool (*may_be_read)(void *arg), void *arg)
{
	space->may_be_read = may_be_read;
	space->guard_arg = arg;
}

/* A process whose first thread has exited can be read only through the others. */
static void keep_readable(struct space *space, const struct capture *capture)
{
	char byte;

	if (capture->tid != space->reader_tid &&
	    space_read(space, capture->regs[CAPTURE_SP], &byte, 1) == -ESRCH)
		space->reader_tid = capture->tid;
}

void space_capture(struct space *space, struct capture *capture)
{
	const struct runtime_ops *ops = space->runtime.ops;

	if (!ops || !check_readable(space))
		return;
	keep_readable(space, capture);
	ops->capture(space->runtime.state, capture);
}

static void walk_current_layout(struct space *space, const struct capture *capture,
				struct walk *walk)
{
	walk_run(walk, &space->layout, capture);
	if (!check_readable(space) || !layout_refresh(&space->layout, capture->tid, walk->doubt))
		return;
	keep_readable(space, capture);
	walk_clear(walk);
	walk_run(walk, &space->layout, capture);
}

static void read_lines(const struct walk *walk, pid_t pid)
{
	const struct step *end = walk->steps + walk->depth;

	for (const struct step *step = walk->steps; step < end; step++) {
		if (step->site) {
			step->module->place->pid = pid;
			module_ask_lines(step->module, step->site);
		}
	}
	for (const struct step *step = walk->steps; step < end; step++)
		if (step->site)
			module_await_lines(step->module, step->site);
}

static bool is_own(const struct space *space, const struct step *step, const struct frame *frame)
{
	if (!space->app_roots)
		return step->own_module && frame->own;
	return own_under(space->app_roots, frame->file) ||
	       (frame->own && own_under(space->app_roots, frame->module));
}

/* Adds shallow copies to `names`, since `own` differs between spaces. Returns how many. */
static unsigned int lend_names(const struct space *space, const struct step *step,
			       enum space_detail detail, GArray *names)
{
	const struct stack *lines = step->site && detail == SPACE_LINES ? step->site->frames : NULL;
	unsigned int count = lines ? lines->depth : 1;

	for (unsigned int i = 0; i < count; i++) {
		struct frame name = { .lang = LANG_NATIVE };

		if (step->site)
			name = lines ? lines->frames[i] : step->site->symbol;
		name.own = is_own(space, step, &name);
		g_array_append_val(names, name);
	}
	return count;
}

static int push_frames(struct space *space, const struct capture *capture, struct walk *walk,
		       enum space_detail detail, struct stack *stack)
{
	g_autoptr(GArray) names =
		g_array_sized_new(FALSE, FALSE, sizeof(struct frame), walk->depth);
	const struct runtime_ops *ops = space->runtime.ops;

	for (unsigned int i = 0; i < walk->depth; i++)
		walk->frames[i].name_count = lend_names(space, &walk->steps[i], detail, names);
	for (unsigned int i = 0, first = 0; i < walk->depth; first += walk->frames[i++].name_count)
		walk->frames[i].names = &g_array_index(names, struct frame, first);

	if (ops) {
		check_readable(space);
		return ops->merge(space->runtime.state, capture, walk->frames, walk->depth, stack);
	}
	for (unsigned int i = 0; i < walk->depth; i++)
		machine_frame_push(&walk->frames[i], stack);
	return 0;
}

struct stack *space_unwind(struct space *space, const struct capture *capture,
			   enum space_detail detail)
{
	struct stack *stack = stack_new();
	struct walk walk;

	walk_current_layout(space, capture, &walk);
	find_runtime(space);
	if (detail == SPACE_LINES) {
		read_lines(&walk, space->pid);
		if (capture->kernel_depth > 0)
			kernel_push(symbols_kernel(space->layout.symbols), capture, stack);
	}
	stack->complete =
		walk.reached_start && (!walk.guessed || space->runtime.keeps_frame_pointers);
	stack->interpreter_unread = runtime_is_unreadable(&space->runtime);
	if (push_frames(space, capture, &walk, detail, stack))
		g_clear_pointer(&stack, stack_unref);
	walk_clear(&walk);
	return stack;
}
