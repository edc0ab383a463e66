#include "stall/cause.h"

#include <sys/syscall.h>

#include "stall/calls.h"
#include "stall/files.h"

#define DNS_PORT 53

/* Calls that a computing program makes in passing. Time inside them is its own. */
static const char *const trivial_calls[] = {
	"clock_gettime", "gettimeofday", "getrusage",  "times",	      "getpid", "getppid",
	"gettid",	 "sched_yield",	 "epoll_wait", "epoll_pwait", NULL,
};

static const char *const resolvers[] = {
	"getaddrinfo",	   "getnameinfo",     "gethostbyname",
	"gethostbyname_r", "gethostbyname2",  "gethostbyname2_r",
	"gethostbyaddr",   "gethostbyaddr_r", NULL,
};

static const char *const forks[] = { "kernel_clone", "copy_process", "dup_mmap", NULL };
static const char *const faults[] = { "handle_mm_fault", "do_user_addr_fault", "do_page_fault",
				      NULL };
static const char *const sleeps[] = { "do_nanosleep", "hrtimer_nanosleep_restart", NULL };
static const char *const futexes[] = { "futex_wait", "futex_wait_restart", NULL };
static const char *const vforks[] = { "wait_for_completion_state", "wait_for_completion_killable",
				      "wait_for_vfork_done", NULL };

static bool has_frame(const struct stack *stack, enum lang lang, const char *const *names)
{
	for (unsigned int i = 0; stack && i < stack->depth; i++) {
		const struct frame *frame = &stack->frames[i];

		if (frame->lang == lang && frame->function &&
		    g_strv_contains(names, frame->function))
			return true;
	}
	return false;
}

/* The system call that the kernel's frames show, or NULL. */
static const char *call_name(const struct stack *stack)
{
	for (unsigned int i = 0; stack && i < stack->depth; i++) {
		const struct frame *frame = &stack->frames[i];
		const char *infix;

		if (frame->lang != LANG_KERNEL || !frame->function ||
		    !g_str_has_prefix(frame->function, "__"))
			continue;
		infix = strstr(frame->function, "_sys_");
		if (infix)
			return g_intern_string(infix + strlen("_sys_"));
	}
	return NULL;
}

bool stack_moves_data(const struct stack *stack)
{
	const char *call = call_name(stack) ?: "";

	return strstr(call, "read") || strstr(call, "write") || strstr(call, "send") ||
	       strstr(call, "recv");
}

static struct reason in_the_kernel(const struct stack *stack)
{
	const char *call = call_name(stack);

	if (has_frame(stack, LANG_KERNEL, forks))
		return (struct reason){ CAUSE_KERNEL, "fork" };
	if (!call && has_frame(stack, LANG_KERNEL, faults))
		return (struct reason){ CAUSE_KERNEL, "page faults" };
	return (struct reason){ CAUSE_KERNEL, call };
}

static struct reason running(const struct scene *scene, const struct stack *stack)
{
	struct reason reason = in_the_kernel(stack);

	/* With no detail it is on its way in or out, or serving an interrupt. */
	if (scene->in_kernel && reason.detail && !g_strv_contains(trivial_calls, reason.detail))
		return reason;
	return (struct reason){ CAUSE_CPU, NULL };
}

static enum cause cause_of_file(const struct probe_file *file)
{
	switch (file->type) {
	case PROBE_FILE_DISK:
	case PROBE_FILE_DEVICE:
		return CAUSE_FILE;
	case PROBE_FILE_PIPE:
		return CAUSE_PIPE;
	case PROBE_FILE_TCP:
	case PROBE_FILE_UDP:
		return file->peer_port == DNS_PORT ? CAUSE_DNS : CAUSE_NETWORK;
	case PROBE_FILE_UNIX:
		/* A socket pair is a pipe by another name. */
		return file->flags & PROBE_FILE_PAIRED ? CAUSE_PIPE : CAUSE_NETWORK;
	case PROBE_FILE_SOCKET:
		return CAUSE_NETWORK;
	case PROBE_FILE_EVENT:
		return CAUSE_LOCK;
	case PROBE_FILE_TIMER:
		return CAUSE_SLEEP;
	case PROBE_FILE_PROCESS:
		return CAUSE_CHILD;
	default:
		return CAUSE_UNKNOWN;
	}
}

const struct probe_file *cause_pick_file(const GArray *files)
{
	/* Libraries add a pipe, an event or a timer of their own to whatever they wait for. */
	static const int rank[CAUSE_COUNT] = {
		[CAUSE_SLEEP] = 1, [CAUSE_LOCK] = 2,	[CAUSE_PIPE] = 3, [CAUSE_FILE] = 4,
		[CAUSE_CHILD] = 5, [CAUSE_NETWORK] = 6, [CAUSE_DNS] = 7,
	};
	const struct probe_file *best = NULL;

	for_each_file(file, files)
		if (!best || rank[cause_of_file(file)] > rank[cause_of_file(best)])
			best = file;
	return best;
}

static struct reason in_a_call(const struct scene *scene, const struct stack *stack)
{
	const struct call *call = call_find(scene->syscall);
	enum cause cause;

	if (scene->syscall == SYS_restart_syscall && has_frame(stack, LANG_KERNEL, sleeps))
		return (struct reason){ CAUSE_SLEEP, NULL };
	if (scene->syscall == SYS_restart_syscall && has_frame(stack, LANG_KERNEL, futexes))
		return (struct reason){ CAUSE_LOCK, NULL };
	if (!call)
		return call_name(stack) ? in_the_kernel(stack) : (struct reason){};
	if (call->cause == CAUSE_KERNEL && has_frame(stack, LANG_KERNEL, vforks))
		return (struct reason){ CAUSE_CHILD, "spawn" };

	cause = call->cause ?: cause_of_file(&scene->file);
	/* A poll or select of no descriptor is a way to sleep. */
	if (call->operand == OPERAND_SET && !scene->file.type)
		cause = CAUSE_SLEEP;
	return (struct reason){ cause, call->detail };
}

static struct reason blocked(const struct scene *scene, const struct stack *stack)
{
	struct reason reason;

	if (scene->faults || (scene->syscall < 0 && has_frame(stack, LANG_KERNEL, faults)))
		return (struct reason){ CAUSE_FAULT, NULL };
	if (scene->syscall < 0)
		return (struct reason){ CAUSE_UNKNOWN, NULL };

	reason = in_a_call(scene, stack);
	/* The resolver also asks local daemons, and servers on other ports. */
	if ((reason.cause == CAUSE_NETWORK || reason.cause == CAUSE_PIPE) &&
	    has_frame(stack, LANG_NATIVE, resolvers))
		return (struct reason){ CAUSE_DNS, NULL };
	if (reason.cause == CAUSE_PIPE && scene->has_child)
		return (struct reason){ CAUSE_CHILD, NULL };
	return reason;
}

struct reason cause_of(const struct scene *scene, const struct stack *stack)
{
	enum activity activity = stack ? stack->activity : ACTIVITY_NONE;
	struct reason reason;

	if (scene->state == PROBE_STOPPED || scene->frozen)
		return (struct reason){ CAUSE_STOPPED, NULL };
	/* A collector's own helper threads take the CPU from the thread that waits for them. */
	if (scene->state == PROBE_RUNQUEUE && activity == ACTIVITY_GC && !scene->crowded_out)
		return (struct reason){ CAUSE_GC, NULL };
	if (scene->state == PROBE_RUNQUEUE)
		return (struct reason){ CAUSE_RUNQUEUE, NULL };
	if (scene->state == PROBE_THROTTLED)
		return (struct reason){ CAUSE_THROTTLED, NULL };

	reason = scene->state == PROBE_RUNNING ? running(scene, stack) : blocked(scene, stack);
	/* A collector also maps memory and waits for its helper threads. */
	if (activity == ACTIVITY_GC && (reason.cause == CAUSE_CPU || reason.cause == CAUSE_KERNEL ||
					reason.cause == CAUSE_LOCK))
		return (struct reason){ CAUSE_GC, NULL };
	if (activity == ACTIVITY_GIL && reason.cause == CAUSE_LOCK)
		return (struct reason){ CAUSE_LOCK, "gil" };
	if (scene->state == PROBE_RUNNING && activity == ACTIVITY_REGEX)
		return (struct reason){ CAUSE_CPU, "regex" };
	if (scene->state == PROBE_RUNNING && activity == ACTIVITY_JSON)
		return (struct reason){ CAUSE_CPU, "json" };
	return reason;
}
