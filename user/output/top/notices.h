/* Diagnostics, held back while they would spoil the screen. */
#pragma once

void notices_hold(void);
/* The latest, or NULL once it is a while old. Free it with g_free(). */
char *notices_latest(void);
/* Prints the last of those that were held, and holds no more. */
void notices_release(void);
