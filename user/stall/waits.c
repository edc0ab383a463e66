#include "stall/waits.h"

#include <fnmatch.h>

#include "base/clock.h"

/* A callback and its dispatch put at least this many frames between a driver and a wait. */
#define CALLBACK_FRAMES 2

static const char *const drivers[] = {
	"uv_run", "event_base_loop", "ev_run",	      "g_main_loop_run", "sd_event_loop",
	"aeMain", "run_forever",     "serve_forever", "mainLoop",	 NULL,
};

static const char *const shared_runtimes[] = {
	"*tokio::runtime::scheduler::multi_thread*",
	"*tokio::runtime::thread_pool*",
	"runtime.netpoll",
	NULL,
};

static const char *const parkers[] = {
	"*tokio::runtime::*::park*",
	"runtime.notesleep",
	"runtime.sysmon",
	"pthread_cond_*wait",
	NULL,
};

static bool is_driver(const struct frame *frame)
{
	const char *dot;

	/* uvloop carries a libuv of its own, which may have no symbols. */
	if (frame->lang == LANG_NATIVE && frame->module && strstr(frame->module, "/uvloop/loop."))
		return true;
	if (!frame->function || frame->lang == LANG_JS)
		return false;
	dot = frame->lang == LANG_PYTHON ? strrchr(frame->function, '.') : NULL;
	return g_strv_contains(drivers, dot ? dot + 1 : frame->function);
}

/* The outermost driver's position, or -1. */
static int driver_index(const struct stack *stack)
{
	int i = stack ? (int)stack->depth - 1 : -1;

	while (i >= 0 && !is_driver(&stack->frames[i]))
		i--;
	return i;
}

static bool has_function(const struct stack *stack, const char *const *patterns)
{
	for (unsigned int i = 0; stack && i < stack->depth; i++)
		for (const char *const *p = patterns; *p && stack->frames[i].function; p++)
			if (!fnmatch(*p, stack->frames[i].function, 0))
				return true;
	return false;
}

static bool has_module(const struct stack *stack, const char *part)
{
	for (unsigned int i = 0; i < stack->depth; i++)
		if (stack->frames[i].module && strstr(stack->frames[i].module, part))
			return true;
	return false;
}

static bool is_whole(const struct stack *stack)
{
	return stack && stack->depth && stack->complete && !stack->interpreter_unread;
}

static bool is_python(const struct stack *stack)
{
	for (unsigned int i = 0; stack && i < stack->depth; i++)
		if (stack->frames[i].lang == LANG_PYTHON)
			return true;
	return false;
}

static bool same_start(const struct stack *a, const struct stack *b)
{
	const struct frame *x = &a->frames[a->depth - 1], *y = &b->frames[b->depth - 1];

	return x->module == y->module && x->offset == y->offset;
}

bool stack_has_driver(const struct stack *stack)
{
	return driver_index(stack) >= 0;
}

const struct frame *stack_culprit(const struct stack *stack)
{
	const struct frame *interpreted = NULL;
	int driver = driver_index(stack);

	for (int i = 0; stack && i < (int)stack->depth && !(interpreted && i == driver); i++) {
		const struct frame *frame = &stack->frames[i];

		if (frame->own)
			return frame;
		if (!interpreted && frame->lang >= LANG_PYTHON)
			interpreted = frame;
	}
	return interpreted;
}

bool stack_is_parked(const struct stack *stack)
{
	return has_function(stack, parkers);
}

bool wait_is_modest(const struct wait_facts *own)
{
	return !own->serves && !probe_wait_instance(&own->wait);
}

/* The library, other than the C library, through which native code reached its wait. Or NULL. */
static const char *waiting_library(const struct stack *wait)
{
	for (unsigned int i = 1;
	     wait && !is_python(wait) && i < wait->depth && !wait->frames[i].own; i++)
		if (wait->frames[i].module != wait->frames[0].module)
			return wait->frames[i].module;
	return NULL;
}

/* A client library polls its socket and its own wake-up descriptor, and then returns. */
static bool has_left_library(const struct stack *stack, const struct wait_facts *own)
{
	const char *library = wait_is_modest(own) ? waiting_library(own->stack) : NULL;

	return library && is_whole(stack) && !has_module(stack, library);
}

enum whereabouts stack_whereabouts(const struct stack *stack, const struct wait_facts *own)
{
	const struct stack *wait = own->stack;

	if (stack_has_driver(stack))
		return LOOP_INSIDE;
	if (has_left_library(stack, own))
		return LOOP_LEFT;
	if (wait ? !stack_has_driver(wait) && !wait->interpreter_unread : !is_python(stack))
		return LOOP_UNKNOWN;
	if (!stack || stack->interpreter_unread)
		return LOOP_PERHAPS_LEFT;
	/* A fiber has a stack of its own, and the agent runs callbacks outside the real driver. */
	if (!is_whole(stack) || has_module(stack, "/libloopwatch.so") ||
	    (wait && wait->complete && !same_start(stack, wait)))
		return LOOP_UNKNOWN;
	/* With the wait's frames unread, a library's wake-up socket speaks of a driver. */
	return stack_has_driver(wait) || own->has_waker ? LOOP_LEFT : LOOP_PERHAPS_LEFT;
}

struct calls {
	int native;
	int interpreted;
};

/* The calls between the wait and the outermost driver, or the thread's start. */
static struct calls calls_to_wait(const struct stack *stack, bool from_driver)
{
	int outer = from_driver ? driver_index(stack) : (int)stack->depth;
	struct calls calls = {};

	for (int i = 0; i < outer; i++)
		*(stack->frames[i].lang == LANG_NATIVE ? &calls.native : &calls.interpreted) += 1;
	return calls;
}

/*
 * How many more calls lead to `other` than to `own`. An interpreter's native frames vary as it
 * specialises its code, so where there are interpreted frames only they count.
 */
static int extra_calls(const struct stack *own, const struct stack *other)
{
	struct calls a = calls_to_wait(own, stack_has_driver(own));
	struct calls b = calls_to_wait(other, stack_has_driver(own));

	return a.interpreted || b.interpreted ? b.interpreted - a.interpreted : b.native - a.native;
}

static bool same_calls(const struct stack *a, const struct stack *b)
{
	if (!is_whole(a) || !is_whole(b) || a->depth != b->depth)
		return false;
	for (unsigned int i = 0; i < a->depth; i++)
		if (!frame_same_function(&a->frames[i], &b->frames[i]))
			return false;
	return true;
}

/* To take a loop's own wait for a nested one would turn idleness into stalls, so doubt says own. */
static enum probe_role judge_same_instance(const struct wait_facts *own,
					   const struct wait_facts *other)
{
	int least_calls = stack_has_driver(own->stack) ? CALLBACK_FRAMES : 1;
	bool peeks = other->wait.timeout_ns <= NS_PER_MS, nested;

	if (!peeks || !own->stack || !other->stack || other->wait.sp >= own->wait.sp ||
	    own->stack->interpreter_unread || other->stack->interpreter_unread)
		return PROBE_OWN;
	if (stack_whereabouts(other->stack, own) == LOOP_LEFT)
		return PROBE_OWN;
	/* A stack too deep to copy whole is far deeper than the loop's. */
	if (!other->stack->complete)
		nested = own->wait.sp - other->wait.sp > PROBE_STACK_BYTES / 2;
	else
		nested = extra_calls(own->stack, other->stack) >= least_calls;
	return nested ? PROBE_NESTED : PROBE_OWN;
}

/* Whether `other` is what the same driver does when it runs another loop. */
static bool is_another_run(const struct wait_facts *own, const struct wait_facts *other)
{
	return other->wait.kind == own->wait.kind && probe_wait_instance(&own->wait) &&
	       stack_has_driver(own->stack) && stack_has_driver(other->stack) &&
	       is_whole(other->stack) && !extra_calls(own->stack, other->stack);
}

enum probe_role wait_judge(const struct wait_facts *own, const struct wait_facts *other)
{
	bool same_kind = own->wait.kind == other->wait.kind;
	enum whereabouts where = stack_whereabouts(other->stack, own);

	if (same_kind && own->wait.file && own->wait.file == other->wait.file)
		return judge_same_instance(own, other);
	if (other->watches_loop)
		return PROBE_OWN;
	if (where == LOOP_LEFT || is_another_run(own, other))
		return PROBE_LEAD;
	if (same_kind && same_calls(own->stack, other->stack))
		return PROBE_OWN;
	if (!other->listens || other->wait.kind == PROBE_IO_URING)
		return PROBE_NESTED;
	/* A callback seldom waits on a listener, but a loop may well wait in two places in turn. */
	if (!own->listens)
		return PROBE_LEAD;
	return where == LOOP_INSIDE && stack_has_driver(own->stack) ? PROBE_NESTED : PROBE_OWN;
}

bool wait_is_under_a_loop(const struct wait_facts *first)
{
	static const char *const helpers[] = { "node::SyncProcessRunner::*", NULL };
	const struct stack *stack = first->stack;
	int outer = driver_index(stack);

	if (first->listens)
		return false;
	for (int i = 0; i < outer && stack->frames[outer].function; i++)
		if (stack->frames[i].function == stack->frames[outer].function &&
		    stack->frames[i].module == stack->frames[outer].module &&
		    !has_module(stack, "/uvloop/loop."))
			return true;
	return has_function(stack, helpers);
}

bool wait_is_shared(const struct stack *wait, const char *comm)
{
	return has_function(wait, shared_runtimes) || g_str_has_prefix(comm, "tokio-r");
}
