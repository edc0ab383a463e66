/*
 * A loop's descriptors, as the program registered them.
 *
 * The kernel is given a token in place of the program's data. It names the descriptor and one
 * registration of it, so an event for one that has since been changed, closed or reused is known
 * to be stale. Dropping that loses nothing: the kernel looks at a descriptor anew on every change.
 */
#pragma once

#include <sys/epoll.h>

#include "tree.h"

/* No pointer and no small number has these top bits. */
#define DESCRIPTOR_TOKEN_TAG (UINT64_C(0xa5c3) << 48)
#define DESCRIPTOR_BELL_TOKEN (DESCRIPTOR_TOKEN_TAG | ((UINT64_C(1) << 48) - 1))

struct descriptor {
	struct member member; /* first, so that one is cast to the other */
	int fd;
	uint32_t generation;
	struct epoll_event request;
	uint32_t ready; /* the events for which it is queued */
	bool registered;
	bool masked;
	TAILQ_ENTRY(descriptor) masked_link;
	struct group_link *groups;
};

/* Makes the entry if there is none. If that fails, shedding stops and NULL is returned. */
struct descriptor *descriptor_get(struct loop *loop, int fd);
/* Gives it a tree if it has none: its own if it is a listener or an accepted connection. */
void descriptor_register(struct loop *loop, struct descriptor *descriptor);
/* The calling handler, if any, called accept(), which returned `fd`. */
void descriptor_accepted(struct loop *loop, int fd);
/* epoll_ctl(), returning 0 or -errno. */
int descriptor_control(struct loop *loop, int op, int fd, struct epoll_event *event);
/* These numbers are about to be closed. */
void descriptor_forget_range(struct loop *loop, unsigned int first, unsigned int last);
/* The epoll instance is gone, and its registrations with it. */
void descriptor_unregister_all(struct loop *loop);

/*
 * Whether an event from the kernel is to be handled. If so it gets the program's data back, and
 * *source is its descriptor, or NULL if that was registered behind the agent's back.
 * `outdated` says that a handler has returned since the kernel was asked.
 */
bool descriptor_admit(struct loop *loop, struct epoll_event *event, bool outdated,
		      struct descriptor **source);
/* Lets the kernel report again the descriptors whose trees are no longer busy. */
void descriptor_unmask_idle(struct loop *loop);
