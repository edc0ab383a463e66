/* Keeps text from a target from acting on a terminal. */
#pragma once

#include <stdarg.h>

/*
 * A copy of `text` in valid UTF-8, with invalid bytes, control characters and invisible format
 * characters (such as a change of direction) spelled as \xNN. Free it with g_free().
 */
char *printable(const char *text);
/* The same of what printf() would write. */
char *printable_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *printable_vformat(const char *format, va_list args) __attribute__((format(printf, 1, 0)));
