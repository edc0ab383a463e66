/*
 * Stalls that began before attach. Such a loop makes no wait for the probes to see, but leaves an
 * epoll instance that nobody polls: an orphan.
 */
#pragma once

#include "watch/analyst.h"

/* Lists the orphans, once the loops that do wait are known. Returns when to check them. */
uint64_t orphans_find(struct analyst *analyst, uint64_t now_ns);
/* Has the probes take up each that turns out to be a stalled loop. Returns when to check again. */
uint64_t orphans_check(struct analyst *analyst, uint64_t now_ns);
void orphans_clear(struct analyst *analyst);
