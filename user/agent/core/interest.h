/*
 * What the epoll instance is told about each descriptor, and which of its answers are believed.
 *
 * The kernel is given a token in place of the program's data. It names the descriptor and one
 * registration of it, so an event for one that has since been changed, closed or reused is known
 * to be stale. Dropping that loses nothing: the kernel looks at a descriptor anew on every change.
 */
#pragma once

#include "descriptor.h"

/* No pointer and no small number has these top bits. */
#define INTEREST_TOKEN_TAG (UINT64_C(0xa5c3) << 48)
#define INTEREST_BELL_TOKEN (INTEREST_TOKEN_TAG | ((UINT64_C(1) << 48) - 1))

/* epoll_ctl(), returning 0 or -errno. */
int interest_control(struct loop *loop, int op, int fd, struct epoll_event *event);
/* Makes the changes that were put off. Comes before each collection. */
void interest_catch_up(struct loop *loop);
/* Takes a descriptor that is about to be closed out of the instance. */
void interest_withdraw(struct loop *loop, struct descriptor *descriptor);
/* The instance no longer has it, or any at all. */
void interest_forget(struct loop *loop, struct descriptor *descriptor);
void interest_forget_all(struct loop *loop);

/*
 * Whether an event from the kernel is to be handled. If so it gets the program's data back, and
 * *source is its descriptor, or NULL if that was registered behind the agent's back.
 * `outdated` says that a handler has returned since the kernel was asked.
 */
bool interest_admit(struct loop *loop, struct epoll_event *event, bool outdated,
		    struct descriptor **source);
/* Lets the kernel report again the descriptors whose trees are no longer busy. */
void interest_unmask_idle(struct loop *loop);
