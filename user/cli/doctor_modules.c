/* `loopwatch doctor -p`: how well a process's stacks can be named. */
#include <glib.h>

#include "cli/doctor.h"
#include "stack/survey.h"

/* Modules with the same lack are listed together, above its fix. */
enum grade {
	GRADE_COMPLETE,
	GRADE_NO_LINES,
	GRADE_STRIPPED,
	GRADE_NO_UNWIND_TABLES,
	GRADE_UNREADABLE,
	GRADE_COUNT
};

static const struct {
	const char *finding;
	const char *advice;
} grades[GRADE_COUNT] = {
	[GRADE_COMPLETE] = { "symbols and lines", NULL },
	[GRADE_NO_LINES] = { "symbols but no lines",
			     "For files and lines, build with -g or install the debug package." },
	[GRADE_STRIPPED] = { "stripped",
			     "Only exported functions have names. Install the debug packages, pass "
			     "--debug-dir, or set DEBUGINFOD_URLS." },
	[GRADE_NO_UNWIND_TABLES] = { "no unwind tables", "Stacks may end there. Build with "
							 "-fasynchronous-unwind-tables." },
	[GRADE_UNREADABLE] = { "not readable",
			       "Its frames have no names. Run with sudo, and check that it is an "
			       "ELF file on a file system that responds." },
};

static enum grade grade_of(const struct module_survey *module)
{
	if (!module->readable)
		return GRADE_UNREADABLE;
	if (module->symbols != SURVEY_ALL_SYMBOLS)
		return GRADE_STRIPPED;
	if (!module->unwind_tables)
		return GRADE_NO_UNWIND_TABLES;
	return module->lines ? GRADE_COMPLETE : GRADE_NO_LINES;
}

static void file_module(const struct module_survey *module, void *arg)
{
	GPtrArray **paths = arg;

	/* The vDSO is the kernel's, and nothing can be done about it. */
	if (*module->path != '[')
		g_ptr_array_add(paths[grade_of(module)], g_strdup(module->path));
}

static void report_grade(enum grade grade, const GPtrArray *paths)
{
	const char *advice = grades[grade].advice;

	for (unsigned int i = 0; i < paths->len; i++)
		doctor_say(advice ? VERDICT_LIMITED : VERDICT_OK, "%s: %s", grades[grade].finding,
			   (const char *)paths->pdata[i]);
	if (paths->len && advice)
		doctor_advise(advice);
}

static void report_runtime(const struct space *space)
{
	bool readable;
	const char *version = space_runtime(space, &readable);

	if (!version)
		return;
	doctor_say(readable ? VERDICT_OK : VERDICT_LIMITED, "interpreted frames of %s", version);
	if (!readable)
		doctor_advise(
			"Only its native frames are shown. Use a version that loopwatch knows, "
			"or a newer loopwatch.");
}

void doctor_report_modules(pid_t pid)
{
	struct symbols *symbols = symbols_new(NULL);
	struct space *space = space_new(symbols, pid, NULL);
	GPtrArray *paths[GRADE_COUNT];

	for (enum grade grade = 0; grade < GRADE_COUNT; grade++)
		paths[grade] = g_ptr_array_new_with_free_func(g_free);
	if (space_survey(space, file_module, paths)) {
		doctor_say(VERDICT_UNKNOWN, "its symbols");
		doctor_advise("Its mappings cannot be read. Run with sudo.");
	}
	report_runtime(space);
	for (enum grade grade = 0; grade < GRADE_COUNT; grade++) {
		report_grade(grade, paths[grade]);
		g_ptr_array_unref(paths[grade]);
	}
	space_free(space);
	symbols_free(symbols);
}
