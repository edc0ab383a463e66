/*
 * An eventfd that ends another thread's wait for events.
 *
 * It is in the epoll instance as a one-shot for EPOLLOUT, which always holds, so arming it wakes
 * whoever dispatches. A spare also polls it for POLLIN, a wake-up that the owner cannot swallow.
 *
 * The program may close it, seen or unseen, and reuse its number. So it is made anew when it is
 * missing, and is never read, written or closed before the instance has vouched for it.
 */
#pragma once

#include "loop.h"

/* Makes it if it is missing, and says whether it is there. */
bool bell_install(struct loop *loop);
void bell_remove(struct loop *loop);

void bell_wake_dispatcher(struct loop *loop);
/* Wakes the polling spare, if there is one. */
void bell_recall(struct loop *loop);
void bell_silence(struct loop *loop);
