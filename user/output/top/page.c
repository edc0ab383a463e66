#include "output/top/page.h"

#include "base/printable.h"
#include "output/advice.h"
#include "output/describe.h"
#include "output/top/screen.h"
#include "output/top/source.h"

#define SOURCE_CONTEXT 3
#define MAX_OTHER_STACKS 5
#define HANGING_INDENT (2 + DESCRIBE_LABEL_WIDTH + 1)

struct line {
	enum style style;
	char *text;
};

struct page {
	GArray *lines;
	int first_shown; /* counted in rows of the screen */
};

static void line_clear(void *line)
{
	g_free(((struct line *)line)->text);
}

static struct page *page_new(void)
{
	struct page *page = g_new0(struct page, 1);

	page->lines = g_array_new(FALSE, FALSE, sizeof(struct line));
	g_array_set_clear_func(page->lines, line_clear);
	return page;
}

void page_free(struct page *page)
{
	if (!page)
		return;
	g_array_unref(page->lines);
	g_free(page);
}

static void __attribute__((format(printf, 3, 4)))
add(struct page *page, enum style style, const char *format, ...)
{
	struct line line = { .style = style };
	va_list args;

	va_start(args, format);
	line.text = g_strdup_vprintf(format, args);
	va_end(args);
	g_array_append_val(page->lines, line);
}

static void add_heading(struct page *page, const char *text)
{
	add(page, STYLE_PLAIN, " ");
	add(page, STYLE_HEADING, "%s", text);
}

static void add_labelled(const char *label, const char *text, void *page)
{
	add(page, STYLE_PLAIN, "  %-*s %s", DESCRIBE_LABEL_WIDTH, label, text);
}

static void add_source(struct page *page, const struct frame *frame, pid_t pid)
{
	unsigned int first = MAX(frame->line, SOURCE_CONTEXT + 1) - SOURCE_CONTEXT;
	g_auto(GStrv) lines = source_lines(pid, frame->file, first, 2 * SOURCE_CONTEXT + 1);
	g_autofree char *name = g_path_get_basename(frame->file);
	g_autofree char *heading = printable_format("Source, as %s is now", name);

	if (!lines || g_strv_length(lines) <= frame->line - first)
		return;
	add_heading(page, heading);
	for (unsigned int i = 0; lines[i]; i++) {
		bool hit = first + i == frame->line;

		add(page, hit ? STYLE_STRONG : STYLE_PLAIN, "%c %5u  %s", hit ? '>' : ' ',
		    first + i, lines[i]);
	}
}

static bool is_culprit(const struct frame *frame, const struct frame *culprit)
{
	return culprit && frame_same_function(frame, culprit) && frame->line == culprit->line;
}

static void add_frame(struct page *page, const struct frame *frame, const struct frame *culprit)
{
	g_autofree char *text = describe_frame(frame);

	if (is_culprit(frame, culprit))
		add(page, STYLE_STRONG, "> %s", text);
	else
		add(page, frame->lang == LANG_KERNEL ? STYLE_FAINT : STYLE_PLAIN, "  %s", text);
}

/* The kernel's frames are the innermost, but would push the program's off a small screen. */
static void add_stack(struct page *page, const char *heading, const struct stack *stack,
		      const struct frame *culprit)
{
	unsigned int in_kernel;

	if (!stack || !stack->depth)
		return;
	in_kernel = kernel_depth(stack);
	add_heading(page, heading);
	for (unsigned int i = in_kernel; i < stack->depth; i++)
		add_frame(page, &stack->frames[i], culprit);
	if (in_kernel)
		add(page, STYLE_FAINT, "In the kernel:");
	for (unsigned int i = 0; i < in_kernel; i++)
		add_frame(page, &stack->frames[i], NULL);
}

static void add_other_stacks(struct page *page, const struct stall *stall)
{
	for (unsigned int i = 0; i < MIN(stall->profile_count, MAX_OTHER_STACKS + 1); i++) {
		const struct profile_entry *entry = &stall->profile[i];
		g_autofree char *heading = g_strdup_printf("Also seen for %s, %s the CPU",
							   describe_duration(entry->ns).text,
							   entry->on_cpu ? "on" : "off");

		if (entry->stack && !(stall->stack && stack_equal(entry->stack, stall->stack)))
			add_stack(page, heading, entry->stack, NULL);
	}
}

struct page *page_of_stall(const struct stall *stall, const struct group *group, bool live)
{
	g_autofree char *thread = describe_thread(stall->comm, stall->pid, stall->tid);
	g_autofree char *cause = describe_cause(stall);
	const struct frame *culprit = stall->culprit;
	g_autofree char *where = culprit ? describe_frame(culprit) : NULL;
	struct page *page = page_new();

	add(page, STYLE_ALARM, "%s  %s%s  stalled %s  %s", describe_clock(stall->time_ns).text,
	    thread, stall->spare ? " (spare)" : "", describe_length(stall).text, cause);
	if (group && group->count > 1)
		add(page, STYLE_FAINT, "The longest of %s, %s in all.",
		    describe_quantity(group->count, "stall").text,
		    describe_duration(group->total_ns).text);
	if (culprit)
		add_labelled("in", where, page);
	describe_stall(stall, PART_FACTS | PART_REMEDIES, add_labelled, page);
	add_labelled("advice", advice_for(stall), page);
	if (culprit && culprit->file && culprit->line)
		add_source(page, culprit, live ? stall->pid : 0);
	add_stack(page, "Stack, innermost first", stall->stack, culprit);
	if (stall->blocker)
		add_stack(page, "The blocker's stack", stall->blocker->stack, NULL);
	add_other_stacks(page, stall);
	return page;
}

struct page *page_of_help(void)
{
	static const char *const keys[][2] = {
		{ "Up Down", "move or scroll; also j, k, Page Up, Page Down, Home and End" },
		{ "Tab", "go to the other table" },
		{ "Enter", "open the row's current or longest stall" },
		{ "s", "sort by the next column; a star marks the one in use" },
		{ "/", "show only rows with some text: a process, cgroup, cause or function" },
		{ "p Space", "pause the display; watching goes on" },
		{ "Esc", "go back, or clear the filter" },
		{ "q", "go back, or quit" },
	};
	static const char *const columns[][2] = {
		{ "ITER/S", "iterations a second: lately, or over the whole of a recording" },
		{ "BUSY", "the share of that time spent in iterations" },
		{ "P99", "the length that 99% of them stayed under" },
		{ "HISTORY", "the busy share, a second to a column; '!' marks a stall" },
	};
	struct page *page = page_new();

	add(page, STYLE_HEADING, "Keys");
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		add_labelled(keys[i][0], keys[i][1], page);
	add_heading(page, "Columns");
	for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
		add_labelled(columns[i][0], columns[i][1], page);
	return page;
}

void page_scroll(struct page *page, int lines)
{
	page->first_shown = MAX(0, page->first_shown + lines);
}

/* Appends the rows that a line takes on the screen as it is now. */
static void wrap(struct page *rows, const struct line *line)
{
	const char *text = line->text;
	int indent = 0;

	while (*text) {
		size_t length = screen_fit(text, MAX(2, screen_width() - indent));
		const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;

		if (space && (size_t)(space - text) > length / 2)
			length = space - text;
		add(rows, line->style, "%*s%.*s", indent, "", (int)length, text);
		text += length + strspn(text + length, " ");
		indent = HANGING_INDENT;
	}
}

void page_draw(struct page *page, int y, int height)
{
	struct page *rows = page_new();
	int count;

	for (unsigned int i = 0; i < page->lines->len; i++)
		wrap(rows, &g_array_index(page->lines, struct line, i));
	count = rows->lines->len;
	page->first_shown = MIN(page->first_shown, MAX(0, count - height));
	for (int i = page->first_shown; i < MIN(count, page->first_shown + height); i++) {
		const struct line *row = &g_array_index(rows->lines, struct line, i);

		screen_line(y++, row->style, row->text);
	}
	page_free(rows);
}
