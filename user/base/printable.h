/* Keeps text from a target from acting on a terminal. */
#pragma once

/*
 * A copy of `text` in valid UTF-8, with invalid bytes, control characters and invisible format
 * characters (such as a change of direction) spelled as \xNN. Free it with g_free().
 */
char *printable(const char *text);
