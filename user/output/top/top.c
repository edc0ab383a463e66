#include "output/top/top.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/printable.h"
#include "output/describe.h"
#include "output/top/notices.h"
#include "output/top/page.h"
#include "output/top/rows.h"
#include "output/top/screen.h"

#define TITLE_HEIGHT 2
#define FOOTER_HEIGHT 2
#define MIN_WIDTH 40
#define MIN_HEIGHT 10
#define MAX_FILTER_BYTES 200
#define FAR (1 << 24)

struct top {
	char *recording;
	struct model *model;
	struct scene *scene;
	struct table loops;
	struct table stalls;
	struct table *focus;
	struct page *page; /* covers the tables, if there is one */
	GString *filter;
	bool typing; /* keys go to the filter */
	bool paused;
	bool quit;
};

struct top *top_new(const char *recording)
{
	struct top *top = g_new0(struct top, 1);

	top->recording = recording ? printable(recording) : NULL;
	top->model = model_new(!recording);
	top->focus = &top->stalls;
	top->filter = g_string_new(NULL);
	notices_hold();
	return top;
}

void top_free(struct top *top)
{
	notices_release();
	page_free(top->page);
	table_clear(&top->loops);
	table_clear(&top->stalls);
	scene_free(top->scene);
	model_free(top->model);
	g_string_free(top->filter, TRUE);
	g_free(top->recording);
	g_free(top);
}

struct sink *top_sink(struct top *top)
{
	return model_sink(top->model);
}

static void fill_tables(struct top *top)
{
	rows_of_loops(&top->loops, top->scene, top->filter->str);
	rows_of_stalls(&top->stalls, top->scene, top->filter->str);
}

static void renew_scene(struct top *top)
{
	scene_free(top->scene);
	top->scene = model_scene(top->model, clock_now_ns(), clock_read_ns(CLOCK_REALTIME));
}

int top_show(struct top *top)
{
	int err;

	/* Standard input may have been the recording. */
	if (!isatty(STDIN_FILENO) && !freopen("/dev/tty", "r", stdin))
		return diag_error(-ENOTTY, "top needs a keyboard. Run it in a terminal.");
	err = screen_open();
	if (err)
		return err;
	renew_scene(top);
	fill_tables(top);
	return 0;
}

void top_hide(struct top *top)
{
	screen_close();
}

static int body_height(void)
{
	return screen_height() - TITLE_HEIGHT - FOOTER_HEIGHT;
}

static int distance_of(gunichar key)
{
	switch (key) {
	case PRESS_UP:
	case 'k':
		return -1;
	case PRESS_DOWN:
	case 'j':
		return 1;
	case PRESS_PAGE_UP:
		return -body_height() / 2;
	case PRESS_PAGE_DOWN:
		return body_height() / 2;
	case PRESS_HOME:
		return -FAR;
	case PRESS_END:
		return FAR;
	default:
		return 0;
	}
}

static void press_in_filter(struct top *top, gunichar key)
{
	GString *filter = top->filter;

	if (key == PRESS_ENTER || key == PRESS_ESCAPE)
		top->typing = false;
	if (key == PRESS_ESCAPE)
		g_string_truncate(filter, 0);
	else if (key == PRESS_BACKSPACE && filter->len)
		g_string_truncate(filter,
				  g_utf8_prev_char(filter->str + filter->len) - filter->str);
	else if (g_unichar_validate(key) && g_unichar_isprint(key) &&
		 filter->len < MAX_FILTER_BYTES)
		g_string_append_unichar(filter, key);
}

static void press_in_page(struct top *top, gunichar key)
{
	if (key == 'q' || key == PRESS_ESCAPE || key == PRESS_ENTER || key == PRESS_BACKSPACE)
		g_clear_pointer(&top->page, page_free);
	else
		page_scroll(top->page, distance_of(key));
}

/* One step past the edge between the tables goes into the other. */
static void move_cursor(struct top *top, int distance)
{
	if (distance == -1 && top->focus == &top->stalls && !top->stalls.cursor)
		top->focus = &top->loops;
	else if (distance == 1 && top->focus == &top->loops &&
		 top->loops.cursor + 1 >= (int)top->loops.rows->len)
		top->focus = &top->stalls;
	else
		table_move(top->focus, distance);
}

static void press_in_tables(struct top *top, gunichar key)
{
	const struct row *row = table_current(top->focus);

	if (key == 'q')
		top->quit = true;
	else if (key == '?' || key == 'h')
		top->page = page_of_help();
	else if (key == PRESS_ENTER && row && row->stall)
		top->page = page_of_stall(row->stall, row->group, !top->recording);
	else if (key == '\t')
		top->focus = top->focus == &top->loops ? &top->stalls : &top->loops;
	else if (key == 's')
		top->focus->order++;
	else if (key == '/')
		top->typing = true;
	else if (key == PRESS_ESCAPE)
		g_string_truncate(top->filter, 0);
	else if (key == 'p' || key == ' ')
		top->paused = !top->paused && !top->recording;
	else if (distance_of(key))
		move_cursor(top, distance_of(key));
}

static void draw_title(const struct top *top)
{
	const struct scene *scene = top->scene;
	g_autoptr(GString) line = g_string_new(top->paused ? "PAUSED  " : "");

	g_string_append_printf(line, "%s, %s, %s",
			       describe_quantity(scene->loops->len, "loop").text,
			       describe_quantity(scene->iterations, "iteration").text,
			       describe_quantity(scene->total.count, "stall").text);
	if (scene->total.count)
		g_string_append_printf(line, " (%s)",
				       describe_duration(scene->total.total_ns).text);
	if (scene->lost)
		g_string_append_printf(line, ", %s lost", describe_count(scene->lost).text);
	g_string_append_printf(line, ". Threshold %s. %s",
			       describe_duration(scene->threshold_ns).text,
			       top->recording ?: scene->host);
	screen_line(0, STYLE_STRONG, line->str);
}

static void draw_tables(struct top *top)
{
	const char *no_match = top->filter->len ? "Nothing matches the filter." : NULL;
	int room = body_height() - 1;
	int for_stalls = MAX(1, (int)top->stalls.rows->len) + 1;
	int for_loops = MAX(1, (int)top->loops.rows->len) + 1;

	for_loops = MIN(for_loops, MAX(room / 2, room - for_stalls));
	table_draw(&top->loops, TITLE_HEIGHT, for_loops, top->focus == &top->loops,
		   no_match ?: "No event loop has been seen. 'loopwatch doctor' may say why.");
	table_draw(&top->stalls, TITLE_HEIGHT + for_loops + 1, room - for_loops,
		   top->focus == &top->stalls, no_match ?: "No stalls.");
}

static void draw_footer(const struct top *top)
{
	g_autofree char *notice = notices_latest();
	g_autofree char *filter = g_strdup_printf("Filter: %s%s   Esc clear", top->filter->str,
						  top->typing ? "_   Enter keep" : "");
	const char *keys = "Enter open   Tab table   s sort   / filter   p pause   ? help   q quit";

	if (top->page)
		keys = "Up Down scroll   Esc back";
	else if (top->typing || top->filter->len)
		keys = filter;
	if (notice)
		screen_line(screen_height() - 2, STYLE_STRONG, notice);
	screen_line(screen_height() - 1, top->typing ? STYLE_STRONG : STYLE_FAINT, keys);
}

static void draw(struct top *top)
{
	screen_clear();
	if (screen_width() < MIN_WIDTH || screen_height() < MIN_HEIGHT) {
		screen_line(0, STYLE_PLAIN, "Too small. q quits.");
	} else {
		draw_title(top);
		if (top->page)
			page_draw(top->page, TITLE_HEIGHT, body_height());
		else
			draw_tables(top);
		draw_footer(top);
	}
	screen_show();
}

bool top_update(struct top *top)
{
	/* Keys act on the rows as they were last drawn. */
	for (gunichar key; !top->quit && (key = screen_key()); fill_tables(top)) {
		if (top->typing)
			press_in_filter(top, key);
		else if (top->page)
			press_in_page(top, key);
		else
			press_in_tables(top, key);
	}
	if (!top->paused && !top->recording)
		renew_scene(top);
	fill_tables(top);
	draw(top);
	/* A terminal that has hung up is always readable, and is no terminal any more. */
	return !top->quit && isatty(STDIN_FILENO);
}
