#include "stack/python/own.h"

#include "stack/prefix.h"

const char *python_library_path(const char *file)
{
	static const char *const directories[] = { "/lib/python3", "/lib64/python3" };

	for (size_t i = 0; i < G_N_ELEMENTS(directories); i++) {
		const char *rest = strstr(file, directories[i]);

		if (!rest)
			continue;
		rest += strlen(directories[i]);
		rest += strspn(rest, ".0123456789");
		rest += g_str_has_prefix(rest, "zip") ? strlen("zip") : 0;
		if (*rest == '/')
			return rest + 1;
	}
	return NULL;
}

static bool is_library(const char *file)
{
	/* Code with no file, which the interpreter or a library made. */
	static const char *const generated[] = { "<frozen ", "<attrs ", "<decorator-gen", NULL };

	return prefix_skip(file, generated) || strstr(file, "/site-packages/") ||
	       strstr(file, "/dist-packages/") || python_library_path(file);
}

/* "<string>" is the program under `python -c`. Otherwise it is the likes of a dataclass method. */
static bool is_application(const char *file, const char *main_file)
{
	return !is_library(file) && (file == main_file || strcmp(file, "<string>") != 0);
}

static const char *find_main_file(const struct stack *stack)
{
	for (unsigned int i = stack->depth; i-- > 0;)
		if (stack->frames[i].lang == LANG_PYTHON)
			return stack->frames[i].file;
	return NULL;
}

/* Whose native frames stay the application's: a C program's that embeds Python. */
struct host {
	bool everyone; /* no Python is running on this stack */
	const char *module;
};

/* The host is the application's module that called into the interpreter. */
static struct host find_host(const struct python_moment *moment)
{
	const char *interpreter = NULL;
	struct host host = { .everyone = !moment->sample };

	for (unsigned int i = 0; i < moment->count; i++) {
		const struct machine_frame *frame = &moment->frames[i];
		const struct frame *name = machine_frame_outermost(frame);
		const char *module = name->module;

		if (g_strcmp0(name->function, "Py_RunMain") == 0)
			return (struct host){ 0 };
		if (python_is_evaluator(frame)) {
			interpreter = module;
			host = (struct host){ 0 };
		} else if (name->own && module && !host.module && module != interpreter &&
			   !is_library(module)) {
			host.module = module;
		}
	}
	if (!moment->complete || moment->in_greenlet)
		host.module = NULL;
	return host;
}

static bool is_hosts(const struct host *host, const struct frame *frame)
{
	return host->everyone || (host->module && frame->module == host->module);
}

void python_mark_own(const struct space *space, const struct python_moment *moment,
		     struct stack *stack)
{
	const char *main_file = find_main_file(stack);
	struct host host = find_host(moment);

	for (unsigned int i = 0; i < stack->depth; i++) {
		struct frame *frame = &stack->frames[i];
		const char *file = frame->file ? frame->file : frame->module;

		if (frame->lang == LANG_PYTHON)
			frame->own =
				file && space_owns(space, file, is_application(file, main_file));
		else if (frame->own && !is_hosts(&host, frame))
			frame->own = file && space_owns(space, file, false);
	}
}
