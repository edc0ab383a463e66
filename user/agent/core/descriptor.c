#include "descriptor.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bell.h"
#include "group.h"
#include "real.h"
#include "registry.h"

#define TAG_MASK (UINT64_C(0xffff) << 48)
#define GENERATION_MASK ((1U << 27) - 1)

static uint64_t token_of(int fd, uint32_t generation)
{
	return DESCRIPTOR_TOKEN_TAG |
	       ((uint64_t)(generation & GENERATION_MASK) * REGISTRY_FDS + fd);
}

static struct descriptor *find(const struct loop *loop, unsigned int fd)
{
	return fd < loop->descriptor_count ? loop->descriptors[fd] : NULL;
}

static bool make_room(struct loop *loop, unsigned int fd)
{
	unsigned int old = loop->descriptor_count, count = 2 * fd + 1;
	struct descriptor **table;

	if (fd < old)
		return true;
	table = fd < REGISTRY_FDS ? reallocarray(loop->descriptors, count, sizeof(*table)) : NULL;
	if (!table)
		return false;
	memset(table + old, 0, (count - old) * sizeof(*table));
	loop->descriptors = table;
	loop->descriptor_count = count < REGISTRY_FDS ? count : REGISTRY_FDS;
	return true;
}

struct descriptor *descriptor_get(struct loop *loop, int fd)
{
	struct descriptor *descriptor = find(loop, fd);

	if (!descriptor && make_room(loop, fd))
		descriptor = loop->descriptors[fd] = calloc(1, sizeof(*descriptor));
	if (!descriptor) {
		loop_refuse(loop, LOOPWATCH_REASON_NO_ROOM);
		return NULL;
	}
	descriptor->fd = fd;
	registry_note_user(fd, loop);
	return descriptor;
}

static int tell_kernel(struct loop *loop, int op, const struct descriptor *descriptor,
		       uint32_t events)
{
	struct epoll_event event = { events,
				     { .u64 = token_of(descriptor->fd, descriptor->generation) } };

	return LIBC(epoll_ctl)(loop->epfd, op, descriptor->fd, &event);
}

/*
 * Errors and hang-ups cannot be masked, but with EPOLLONESHOT they come only once. An exclusive
 * registration cannot be modified, only removed.
 */
static void mask(struct loop *loop, struct descriptor *descriptor)
{
	bool exclusive = descriptor->request.events & EPOLLEXCLUSIVE;

	if (descriptor->masked ||
	    tell_kernel(loop, exclusive ? EPOLL_CTL_DEL : EPOLL_CTL_MOD, descriptor, EPOLLONESHOT))
		return;
	descriptor->masked = true;
	TAILQ_INSERT_TAIL(&loop->masked, descriptor, masked_link);
}

static void unlist_masked(struct loop *loop, struct descriptor *descriptor)
{
	if (descriptor->masked)
		TAILQ_REMOVE(&loop->masked, descriptor, masked_link);
	descriptor->masked = false;
}

static void unmask(struct loop *loop, struct descriptor *descriptor)
{
	uint32_t events = descriptor->request.events;

	unlist_masked(loop, descriptor);
	tell_kernel(loop, events & EPOLLEXCLUSIVE ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, descriptor,
		    events);
}

void descriptor_unmask_idle(struct loop *loop)
{
	struct descriptor *descriptor, *next;

	if (loop->inherited)
		return;
	for (descriptor = TAILQ_FIRST(&loop->masked); descriptor; descriptor = next) {
		next = TAILQ_NEXT(descriptor, masked_link);
		if (!member_is_busy(&descriptor->member))
			unmask(loop, descriptor);
	}
}

static void unregister(struct loop *loop, struct descriptor *descriptor)
{
	unlist_masked(loop, descriptor);
	member_dequeue(loop, &descriptor->member);
	descriptor->registered = false;
}

void descriptor_unregister_all(struct loop *loop)
{
	for (unsigned int fd = 0; fd < loop->descriptor_count; fd++)
		if (loop->descriptors[fd])
			unregister(loop, loop->descriptors[fd]);
}

static void forget(struct loop *loop, struct descriptor *descriptor)
{
	unregister(loop, descriptor);
	group_leave_all(loop, descriptor);
	member_leave(loop, &descriptor->member);
}

void descriptor_forget_range(struct loop *loop, unsigned int first, unsigned int last)
{
	for (unsigned int fd = first; fd <= last && fd < loop->descriptor_count; fd++) {
		struct descriptor *descriptor = loop->descriptors[fd];

		if (!descriptor)
			continue;
		/* A duplicate would keep it in the instance, ready for ever with a stale token. */
		if (descriptor->registered && !loop->inherited)
			tell_kernel(loop, EPOLL_CTL_DEL, descriptor, 0);
		if (descriptor->registered)
			member_touch(loop, &descriptor->member);
		forget(loop, descriptor);
	}
}

void descriptor_register(struct loop *loop, struct descriptor *descriptor)
{
	if (descriptor->member.tree)
		return;
	if (registry_has_trait(descriptor->fd, FD_ROOT))
		member_found_tree(loop, &descriptor->member, loop_caller(loop));
	else
		member_register(loop, &descriptor->member);
}

/* What a handler registers between one accept() and the next is that connection's. */
void descriptor_accepted(struct loop *loop, int fd)
{
	struct worker *caller = loop_caller(loop);
	struct descriptor *descriptor = caller && fd >= 0 ? descriptor_get(loop, fd) : NULL;

	if (caller)
		caller->adopter = caller->tree;
	if (!descriptor)
		return;
	forget(loop, descriptor);
	member_found_tree(loop, &descriptor->member, caller);
	caller->adopter = descriptor->member.tree;
}

static void record(struct loop *loop, struct descriptor *descriptor, int op,
		   const struct epoll_event *event)
{
	/* The kernel accepts a second addition only if the first was closed unseen. */
	if (op == EPOLL_CTL_ADD && descriptor->registered)
		forget(loop, descriptor);
	unregister(loop, descriptor);
	if (op != EPOLL_CTL_DEL) {
		descriptor->registered = true;
		descriptor->request = *event;
	}
	if (loop->adapter->program_owns_epoll) {
		member_touch(loop, &descriptor->member);
		descriptor_register(loop, descriptor);
	}
}

int descriptor_control(struct loop *loop, int op, int fd, struct epoll_event *event)
{
	bool plausible = fd >= 0 && fd < REGISTRY_FDS && (event || op == EPOLL_CTL_DEL);
	struct descriptor *descriptor = plausible ? descriptor_get(loop, fd) : NULL;

	if (fd == loop->bell)
		bell_remove(loop);
	if (!descriptor)
		return LIBC(epoll_ctl)(loop->epfd, op, fd, event) ? -errno : 0;
	if (descriptor->masked)
		unmask(loop, descriptor);
	descriptor->generation++;
	if (tell_kernel(loop, op, descriptor, op == EPOLL_CTL_DEL ? 0 : event->events)) {
		descriptor->generation--;
		return -errno;
	}
	record(loop, descriptor, op, event);
	return 0;
}

/*
 * A level-triggered event is reported for as long as it holds, so it can always be dropped. It must
 * be while a handler of its tree runs or is due, which may be about to consume it.
 */
static bool admit_level(struct loop *loop, struct descriptor *descriptor, bool outdated)
{
	struct tree *root = tree_root(descriptor->member.tree);

	if (member_is_busy(&descriptor->member)) {
		mask(loop, descriptor);
		return false;
	}
	return !outdated && !(root && root->queued);
}

bool descriptor_admit(struct loop *loop, struct epoll_event *event, bool outdated,
		      struct descriptor **source)
{
	uint64_t token = event->data.u64;
	struct descriptor *descriptor = find(loop, token % REGISTRY_FDS);

	*source = NULL;
	if ((token & TAG_MASK) != DESCRIPTOR_TOKEN_TAG) {
		loop_refuse(loop, LOOPWATCH_REASON_UNKNOWN_DESCRIPTOR);
		return true;
	}
	if (!descriptor || !descriptor->registered ||
	    token != token_of(descriptor->fd, descriptor->generation))
		return false;
	if (!(descriptor->request.events & (EPOLLET | EPOLLONESHOT)) &&
	    !admit_level(loop, descriptor, outdated))
		return false;
	event->data = descriptor->request.data;
	*source = descriptor;
	return true;
}
