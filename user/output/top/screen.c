#include "output/top/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <wchar.h>

#include "base/diag.h"
#include "output/renderer.h"

#define ESCAPE_DELAY_MS 50
#define ESCAPE 0x1b
#define DELETE 0x7f

static const struct {
	attr_t without_color;
	attr_t with_color;
	short foreground, background;
} styles[STYLE_COUNT] = {
	[STYLE_PLAIN] = { A_NORMAL, A_NORMAL, -1, -1 },
	[STYLE_STRONG] = { A_BOLD, A_BOLD, -1, -1 },
	[STYLE_FAINT] = { A_DIM, A_DIM, -1, -1 },
	[STYLE_ALARM] = { A_BOLD, A_BOLD, COLOR_RED, -1 },
	[STYLE_HEADING] = { A_UNDERLINE | A_BOLD, A_UNDERLINE | A_BOLD, COLOR_CYAN, -1 },
	[STYLE_SELECTED] = { A_REVERSE, A_REVERSE, -1, -1 },
	[STYLE_SELECTED_ALARM] = { A_REVERSE | A_BOLD, A_BOLD, COLOR_WHITE, COLOR_RED },
};

static const struct {
	int code;
	bool function_key;
	gunichar key;
} keys[] = {
	{ KEY_UP, true, PRESS_UP },	    { KEY_DOWN, true, PRESS_DOWN },
	{ KEY_PPAGE, true, PRESS_PAGE_UP }, { KEY_NPAGE, true, PRESS_PAGE_DOWN },
	{ KEY_HOME, true, PRESS_HOME },	    { KEY_END, true, PRESS_END },
	{ KEY_ENTER, true, PRESS_ENTER },   { KEY_BACKSPACE, true, PRESS_BACKSPACE },
	{ KEY_BTAB, true, '\t' },	    { '\n', false, PRESS_ENTER },
	{ '\b', false, PRESS_BACKSPACE },   { DELETE, false, PRESS_BACKSPACE },
	{ ESCAPE, false, PRESS_ESCAPE },
};

static const int fatal_signals[] = { SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS, SIGFPE,
				     SIGUSR1, SIGSEGV, SIGUSR2, SIGALRM, SIGXCPU };

static SCREEN *terminal;
static bool colored;

/* endwin() is not safe in a handler, but the process is about to die either way. */
static void restore_and_die(int number)
{
	endwin();
	raise(number);
}

static void handle_fatal_signals(void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESETHAND };

	for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
		sigaction(fatal_signals[i], &action, NULL);
}

static void choose_colors(void)
{
	colored = render_options_for(fileno(stdout)).color && has_colors() && start_color() == OK &&
		  use_default_colors() == OK;
	for (short style = 1; colored && style < STYLE_COUNT; style++)
		init_pair(style, styles[style].foreground, styles[style].background);
}

int screen_open(void)
{
	setlocale(LC_CTYPE, "");
	terminal = newterm(NULL, stdout, stdin);
	if (!terminal || !tigetstr("cup")) {
		screen_close();
		return diag_error(-ENOTTY,
				  "cannot draw on a terminal of type '%s'. Try TERM=xterm.",
				  getenv("TERM") ?: "");
	}
	handle_fatal_signals(restore_and_die);
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	choose_colors();
	return 0;
}

void screen_close(void)
{
	if (!terminal)
		return;
	endwin();
	handle_fatal_signals(SIG_DFL);
	delscreen(g_steal_pointer(&terminal));
}

int screen_width(void)
{
	return COLS;
}

int screen_height(void)
{
	return LINES;
}

bool screen_has_unicode(void)
{
	return g_str_equal(nl_langinfo(CODESET), "UTF-8");
}

/* What the locale cannot show is drawn as a question mark. */
static wchar_t drawable(gunichar c)
{
	return wcwidth((wchar_t)c) < 0 ? L'?' : (wchar_t)c;
}

static int width_at(const char *text)
{
	return wcwidth(drawable(g_utf8_get_char(text)));
}

static void set_style(enum style style)
{
	attr_set(colored ? styles[style].with_color : styles[style].without_color,
		 colored ? style : 0, NULL);
}

void screen_clear(void)
{
	erase();
}

void screen_line(int y, enum style style, const char *text)
{
	int x = 0;

	if (move(y, 0) == ERR)
		return;
	set_style(style);
	for (; *text && x + width_at(text) <= COLS; text = g_utf8_next_char(text)) {
		wchar_t c = drawable(g_utf8_get_char(text));

		addnwstr(&c, 1);
		x += width_at(text);
	}
	for (; x < COLS; x++)
		addch(' ');
}

void screen_highlight(int y, int x, char mark)
{
	set_style(STYLE_ALARM);
	for (; x < COLS; x++) {
		wchar_t c[CCHARW_MAX + 1] = {};

		if (mvinnwstr(y, x, c, 1) != ERR && c[0] == mark)
			addch(mark);
	}
}

void screen_show(void)
{
	refresh();
}

gunichar screen_key(void)
{
	wint_t code;
	int kind = get_wch(&code);

	if (kind == ERR)
		return PRESS_NONE;
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if ((int)code == keys[i].code && keys[i].function_key == (kind == KEY_CODE_YES))
			return keys[i].key;
	return kind == KEY_CODE_YES || !code ? PRESS_OTHER : code;
}

size_t screen_fit(const char *text, int width)
{
	const char *end = text;

	for (; *end && width_at(end) <= width; end = g_utf8_next_char(end))
		width -= width_at(end);
	return end - text;
}

static int width_of(const char *text)
{
	int width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += width_at(text);
	return width;
}

void screen_append_cell(GString *line, const char *text, int width)
{
	size_t start = line->len;
	int excess = width_of(text) - width;

	if (excess > 0) {
		size_t head = screen_fit(text, width / 3);

		g_string_append_printf(line, "%.*s~", (int)head, text);
		for (text += head; *text && excess >= 0; text = g_utf8_next_char(text))
			excess -= width_at(text);
	}
	g_string_append(line, text);
	g_string_append_printf(line, "%*s", MAX(0, width - width_of(line->str + start)), "");
}
