/* The terminal. Text is printable UTF-8 whatever the locale, and is cut at the right edge. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_ALARM,
	STYLE_HEADING,
	STYLE_SELECTED,
	STYLE_SELECTED_ALARM,
	STYLE_COUNT
};

/* Keys that are not characters, past the end of Unicode. */
enum key {
	PRESS_NONE = 0,
	PRESS_UP = 0x110000,
	PRESS_DOWN,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_ENTER,
	PRESS_ESCAPE,
	PRESS_BACKSPACE,
	PRESS_OTHER
};

/* Takes the terminal until screen_close() or a fatal signal. On failure, says why. */
int screen_open(void);
void screen_close(void);

int screen_width(void);
int screen_height(void);
bool screen_has_unicode(void);

void screen_clear(void);
/* Draws a whole line. */
void screen_line(int y, enum style style, const char *text);
/* Draws `mark` as an alarm wherever line `y` has it, from column `x` on. */
void screen_highlight(int y, int x, char mark);
void screen_show(void);

/* A character or an enum key. Never waits. */
gunichar screen_key(void);

/* How many bytes from the start of `text` fit in `width` columns. */
size_t screen_fit(const char *text, int width);
/* Appends `text`, padded or cut in the middle to take exactly `width` columns. */
void screen_append_cell(GString *line, const char *text, int width);
