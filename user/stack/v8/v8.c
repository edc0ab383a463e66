/* Node's JavaScript frames, which V8 keeps on the machine stack among the native ones. */
#include <errno.h>

#include "stack/v8/activity.h"
#include "stack/v8/js_frame.h"
#include "stack/v8/script.h"
#include "stack/v8/sites.h"

struct v8 {
	struct space *space;
	struct v8_layout layout; /* constant, so the sampler may use it */
	struct v8_scripts *scripts;
	struct v8_sites *sites;
};

/* One stack being built. */
struct walk {
	struct v8 *v8;
	struct v8_heap *heap;
	const struct capture *capture;
	struct stack *stack;
	bool seen_v8_code, seen_script;
};

static int v8_open(struct space *space, void **state, char **version)
{
	g_autofree struct v8 *v8 = g_new(struct v8, 1);
	int err = v8_layout_read(space, &v8->layout, version);

	if (err)
		return err;
	v8->space = space;
	v8->scripts = v8_scripts_new();
	v8->sites = v8_sites_new();
	*state = g_steal_pointer(&v8);
	return 0;
}

static void v8_close(void *state)
{
	struct v8 *v8 = state;

	v8_sites_free(v8->sites);
	v8_scripts_free(v8->scripts);
	g_free(v8);
}

static void v8_capture(void *state, struct capture *capture)
{
	const struct v8 *v8 = state;

	capture->runtime = v8_closures_note(v8->space, &v8->layout, capture);
}

/* Only what the innermost script called counts, and a collection outranks what set it off. */
static void note_activity(struct walk *walk, enum activity activity)
{
	if (!walk->seen_script && (!walk->stack->activity || activity == ACTIVITY_GC))
		walk->stack->activity = activity;
}

/* In Node, native code is the application's only in an add-on or under --app-root. */
static bool owns_native(const struct space *space, const struct frame *frame)
{
	bool addon = frame->module && g_str_has_suffix(frame->module, ".node") &&
		     space_owns(space, frame->module, !v8_is_library(frame->module));

	return frame->own && (addon || (frame->file && space_owns(space, frame->file, false)));
}

static void push_native(struct walk *walk, const struct machine_frame *frame)
{
	struct stack *stack = walk->stack;
	unsigned int first = stack->depth;

	machine_frame_push(frame, stack);
	for (unsigned int i = first; i < stack->depth; i++)
		stack->frames[i].own = owns_native(walk->v8->space, &stack->frames[i]);
}

/* Takes over `name`, and uses it if no symbol names the frame. */
static void push_native_as(struct walk *walk, const struct machine_frame *frame, char *name)
{
	struct frame *pushed;

	push_native(walk, frame);
	pushed = &walk->stack->frames[walk->stack->depth - 1];
	if (pushed->function)
		frame_string_release(name);
	else
		pushed->function = name;
}

static bool push_call(struct walk *walk, const struct v8_call *call, bool inlined)
{
	uint64_t script = v8_function_script(walk->heap, call->shared);
	struct frame frame = { .lang = LANG_JS, .inlined = inlined };
	int32_t position = call->position;

	/* The optimiser inlines builtins too. */
	if (!script)
		return inlined;
	frame.function = v8_function_name(walk->heap, call->shared);
	if (!frame.function)
		return false;
	if (position < 0)
		position = v8_function_start(walk->heap, call->shared);
	v8_script_locate(walk->v8->scripts, walk->heap, script, position, &frame);
	stack_push(walk->stack, frame);
	return true;
}

static struct v8_site site_of(const struct walk *walk, const struct machine_frame *frame,
			      uint64_t shared, enum v8_proof proof)
{
	struct v8_site site = { .pc = v8_frame_pc(walk->capture, frame), .shared = shared };

	if (proof == V8_BY_BYTECODE) {
		site.bytecode = v8_stack_word(walk->capture, frame->fp + V8_FP_BYTECODE);
		site.bytecode_offset =
			v8_stack_word(walk->capture, frame->fp + V8_FP_BYTECODE_OFFSET);
	}
	return site;
}

static bool push_known(struct walk *walk, const struct machine_frame *frame, uint64_t shared)
{
	struct v8_site compiled = site_of(walk, frame, shared, V8_BY_PC);
	struct v8_site interpreted = site_of(walk, frame, shared, V8_BY_BYTECODE);

	return v8_sites_push(walk->v8->sites, &compiled, walk->stack) ||
	       v8_sites_push(walk->v8->sites, &interpreted, walk->stack);
}

static bool push_script(struct walk *walk, const struct machine_frame *frame,
			const struct v8_closure *closure)
{
	unsigned int first = walk->stack->depth;
	struct v8_calls calls;
	enum v8_proof proof = v8_frame_calls(walk->heap, walk->capture, frame, closure, &calls);
	struct v8_site site = site_of(walk, frame, closure->shared, proof);

	if (!proof)
		return false;
	for (unsigned int i = 0; i < calls.count; i++)
		if (!push_call(walk, &calls.call[i], i + 1 < calls.count))
			return false;
	if (proof != V8_BY_OTHER && walk->heap->budget)
		v8_sites_add(walk->v8->sites, &site, walk->stack, first);
	return true;
}

static bool push_function(struct walk *walk, const struct machine_frame *frame, uint64_t address)
{
	struct v8_closure closure = v8_closure_recall(walk->heap, walk->capture, address);

	if (push_known(walk, frame, closure.shared))
		return true;
	closure.shared = v8_cast(walk->heap, closure.shared, V8_SHARED);
	if (!closure.shared)
		return false;
	if (v8_function_script(walk->heap, closure.shared))
		return push_script(walk, frame, &closure);
	if (!v8_frame_fits_builtin(walk->heap, walk->capture, frame, &closure))
		return false;
	push_native_as(walk, frame, v8_function_name(walk->heap, closure.shared));
	return true;
}

/* It calls no other code of V8's, so it can only be the innermost. */
static bool is_regexp(struct walk *walk, const struct machine_frame *frame)
{
	struct v8_code code;

	return frame->generated && !walk->seen_v8_code &&
	       v8_code_find(walk->heap, v8_frame_pc(walk->capture, frame), &code) &&
	       code.kind == V8_CODE_REGEXP;
}

/* Trampolines and other stubs are left out: they differ between tiers of the same call. */
static bool push_v8_code(struct walk *walk, const struct machine_frame *frame)
{
	uint64_t closure = v8_frame_closure(walk->capture, frame->fp);
	bool regexp = is_regexp(walk, frame), read = true;

	walk->seen_v8_code = true;
	if (regexp) {
		note_activity(walk, ACTIVITY_REGEX);
		push_native_as(walk, frame, frame_string("<regular expression>"));
	} else if (closure) {
		read = push_function(walk, frame, closure);
	} else if (frame->generated) {
		push_native(walk, frame);
	}
	if (walk->stack->depth && walk->stack->frames[walk->stack->depth - 1].lang == LANG_JS)
		walk->seen_script = true;
	return read && walk->heap->budget;
}

static int v8_merge(void *state, const struct capture *capture, const struct machine_frame *frames,
		    unsigned int count, struct stack *stack)
{
	struct v8 *v8 = state;
	g_autofree struct v8_heap *heap = v8_heap_new(v8->space, &v8->layout);
	struct walk walk = { .v8 = v8, .heap = heap, .capture = capture, .stack = stack };

	v8_sites_expire(v8->sites, g_get_monotonic_time());
	for (const struct machine_frame *frame = frames; frame < frames + count; frame++) {
		note_activity(&walk, v8_activity_of(frame));
		/* Past a frame that cannot be read, a caller would take the blame for it. */
		if (!v8_is_generated(frame) || stack->interpreter_unread)
			push_native(&walk, frame);
		else if (!push_v8_code(&walk, frame))
			stack->interpreter_unread = true;
	}
	/* With no notes nothing better was to be had, and native frames still have a use. */
	return stack->interpreter_unread && capture->runtime ? -EAGAIN : 0;
}

const struct runtime_ops v8_runtime = {
	.name = "Node",
	.open = v8_open,
	.close = v8_close,
	.capture = v8_capture,
	.merge = v8_merge,
};
