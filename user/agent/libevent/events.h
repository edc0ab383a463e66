#pragma once

struct base;

/*
 * Follows a change that may have come from another of the program's threads. libevent wakes only a
 * thread that is inside its loop, and a spare waits outside. Takes NULL, and the lock itself.
 */
void events_announce_change(struct base *base);
