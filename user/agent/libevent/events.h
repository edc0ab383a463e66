#pragma once

struct base;
struct event;
struct event_base;
struct timeval;

/* event_assign() and the rest, while the adapter is at work. wrapper.c exports them. */
int events_assign(struct event *event, struct event_base *real, int fd, short events,
		  void (*callback)(int, short, void *), void *arg);
int events_add(struct event *event, const struct timeval *timeout);
void events_active(struct event *event, int result, short calls);
int events_pending(const struct event *event, short events, struct timeval *timeout);
int events_del(struct event *event);
void events_free(struct event *event);
int events_finalize(unsigned int flags, struct event *event,
		    void (*finalizer)(struct event *, void *));

/*
 * Follows a change that may have come from another of the program's threads. libevent wakes only a
 * thread that is inside its loop, and a spare waits outside. Takes NULL, and the lock itself.
 */
void events_announce_change(struct base *base);
