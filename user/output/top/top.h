/* The full-screen view. */
#pragma once

#include "base/clock.h"
#include "stall/record.h"

#define TOP_PULSE_NS (500 * NS_PER_MS)
#define TOP_REDRAW_MS 250

struct top;

/*
 * `recording` names what will be replayed into the sink, or is NULL for a live watch. There is one
 * view at a time. It shows diagnostics, and top_free() prints them.
 */
struct top *top_new(const char *recording);
void top_free(struct top *top);
struct sink *top_sink(struct top *top);

/* Takes the terminal. Fails, with the reason printed, if there is none. */
int top_show(struct top *top);
void top_hide(struct top *top);

/* Acts on the keys that are waiting, and draws. Returns false when the user has had enough. */
bool top_update(struct top *top);
