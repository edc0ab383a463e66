/* A loop's descriptors, by number, as members of its trees. */
#pragma once

#include <sys/epoll.h>

#include "tree.h"

struct descriptor {
	struct member member; /* first, so that one is cast to the other */
	int fd;
	struct group_link *groups;
	uint32_t ready; /* the events for which it is queued */

	/* Kept by interest.c. */
	struct epoll_event request;
	uint32_t generation;
	bool registered;
	enum {
		KERNEL_AGREES,
		KERNEL_MASKED, /* it reports nothing, for as long as the tree is busy */
		KERNEL_BEHIND, /* it has an earlier registration, until the next collection */
	} kernel;
	TAILQ_ENTRY(descriptor) link; /* in the loop's `masked` or `behind` */
};

static inline struct descriptor *descriptor_find(const struct loop *loop, unsigned int fd)
{
	return fd < loop->descriptor_count ? loop->descriptors[fd] : NULL;
}

/* Makes the entry if there is none. If that fails, shedding stops and NULL is returned. */
struct descriptor *descriptor_get(struct loop *loop, int fd);
/* Gives it a tree if it has none: its own if it is a listener or an accepted connection. */
void descriptor_register(struct loop *loop, struct descriptor *descriptor);
/* The calling handler, if any, called accept(), which returned `fd`. */
void descriptor_accepted(struct loop *loop, int fd);
/* It turns out to have been closed. */
void descriptor_forget(struct loop *loop, struct descriptor *descriptor);
/* These numbers are about to be closed. */
void descriptor_forget_range(struct loop *loop, unsigned int first, unsigned int last);
