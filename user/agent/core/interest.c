#include "interest.h"

#include <errno.h>

#include "bell.h"
#include "real.h"
#include "registry.h"

#define TAG_MASK (UINT64_C(0xffff) << 48)
#define GENERATION_MASK ((1U << 27) - 1)

static uint64_t token_of(const struct descriptor *descriptor)
{
	uint64_t generation = descriptor->generation & GENERATION_MASK;

	return INTEREST_TOKEN_TAG | (generation * REGISTRY_FDS + descriptor->fd);
}

static int tell_kernel(struct loop *loop, int op, const struct descriptor *descriptor,
		       uint32_t events)
{
	struct epoll_event event = { events, { .u64 = token_of(descriptor) } };

	return LIBC(epoll_ctl)(loop->epfd, op, descriptor->fd, &event);
}

static void unlist(struct loop *loop, struct descriptor *descriptor)
{
	if (descriptor->kernel == KERNEL_MASKED)
		TAILQ_REMOVE(&loop->masked, descriptor, link);
	else if (descriptor->kernel == KERNEL_BEHIND)
		TAILQ_REMOVE(&loop->behind, descriptor, link);
	descriptor->kernel = KERNEL_AGREES;
}

/* Tells the kernel what the program last asked for. */
static OUT_OF_LINE void reconcile(struct loop *loop, struct descriptor *descriptor)
{
	uint32_t events = descriptor->request.events;

	unlist(loop, descriptor);
	if (!descriptor->registered)
		tell_kernel(loop, EPOLL_CTL_DEL, descriptor, 0);
	else if (tell_kernel(loop, EPOLL_CTL_MOD, descriptor, events))
		tell_kernel(loop, EPOLL_CTL_ADD, descriptor, events);
}

/*
 * Errors and hang-ups cannot be masked, but with EPOLLONESHOT they come only once. An exclusive
 * registration cannot be modified, only removed.
 */
static void mask(struct loop *loop, struct descriptor *descriptor)
{
	int op = descriptor->request.events & EPOLLEXCLUSIVE ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;

	if (descriptor->kernel != KERNEL_AGREES || tell_kernel(loop, op, descriptor, EPOLLONESHOT))
		return;
	descriptor->kernel = KERNEL_MASKED;
	TAILQ_INSERT_TAIL(&loop->masked, descriptor, link);
}

void interest_unmask_idle(struct loop *loop)
{
	struct descriptor *descriptor, *next;

	if (loop->inherited)
		return;
	for (descriptor = TAILQ_FIRST(&loop->masked); descriptor; descriptor = next) {
		next = TAILQ_NEXT(descriptor, link);
		if (!member_is_busy(&descriptor->member))
			reconcile(loop, descriptor);
	}
}

void interest_catch_up(struct loop *loop)
{
	while (!TAILQ_EMPTY(&loop->behind))
		reconcile(loop, TAILQ_FIRST(&loop->behind));
}

/* A duplicate would keep it there after the close, ready for ever with a stale token. */
void interest_withdraw(struct loop *loop, struct descriptor *descriptor)
{
	if ((descriptor->registered || descriptor->kernel == KERNEL_BEHIND) && !loop->inherited)
		tell_kernel(loop, EPOLL_CTL_DEL, descriptor, 0);
}

void interest_forget(struct loop *loop, struct descriptor *descriptor)
{
	unlist(loop, descriptor);
	member_dequeue(loop, &descriptor->member);
	descriptor->registered = false;
}

void interest_forget_all(struct loop *loop)
{
	for (unsigned int fd = 0; fd < loop->descriptor_count; fd++)
		if (loop->descriptors[fd])
			interest_forget(loop, loop->descriptors[fd]);
}

/*
 * A loop library changes one descriptor several times for each request, and only the last change
 * before a collection matters. Making just that one pays for most of the agent's work. A change is
 * put off only if it cannot fail, and if nobody is waiting in the kernel.
 */
static bool can_wait(struct loop *loop, const struct descriptor *descriptor, int op)
{
	bool valid = op == EPOLL_CTL_ADD ?
			     !descriptor->registered && descriptor->kernel == KERNEL_BEHIND :
			     descriptor->registered;

	return loop->adapter->coalesces_changes && valid && loop_caller(loop) == loop->dispatcher;
}

static int change_now(struct loop *loop, struct descriptor *descriptor, int op, uint32_t events)
{
	if (descriptor->kernel != KERNEL_AGREES)
		reconcile(loop, descriptor);
	descriptor->generation++;
	if (tell_kernel(loop, op, descriptor, events)) {
		descriptor->generation--;
		return -errno;
	}
	/* The kernel accepts a second addition only if the first was closed unseen. */
	if (op == EPOLL_CTL_ADD && descriptor->registered)
		descriptor_forget(loop, descriptor);
	return 0;
}

static int change_later(struct loop *loop, struct descriptor *descriptor)
{
	unlist(loop, descriptor);
	descriptor->generation++;
	descriptor->kernel = KERNEL_BEHIND;
	TAILQ_INSERT_TAIL(&loop->behind, descriptor, link);
	return 0;
}

int interest_control(struct loop *loop, int op, int fd, struct epoll_event *event)
{
	bool removes = op == EPOLL_CTL_DEL;
	bool plausible = fd >= 0 && fd < REGISTRY_FDS && (event || removes);
	struct descriptor *descriptor = plausible ? descriptor_get(loop, fd) : NULL;
	int err;

	if (fd == loop->bell)
		bell_remove(loop);
	if (!descriptor)
		return LIBC(epoll_ctl)(loop->epfd, op, fd, event) ? -errno : 0;
	err = can_wait(loop, descriptor, op) ?
		      change_later(loop, descriptor) :
		      change_now(loop, descriptor, op, removes ? 0 : event->events);
	if (err)
		return err;
	member_dequeue(loop, &descriptor->member);
	descriptor->registered = !removes;
	if (!removes)
		descriptor->request = *event;
	if (loop->adapter->program_owns_epoll) {
		member_touch(loop, &descriptor->member);
		descriptor_register(loop, descriptor);
	}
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

bool interest_admit(struct loop *loop, struct epoll_event *event, bool outdated,
		    struct descriptor **source)
{
	uint64_t token = event->data.u64;
	struct descriptor *descriptor = descriptor_find(loop, token % REGISTRY_FDS);

	*source = NULL;
	if ((token & TAG_MASK) != INTEREST_TOKEN_TAG) {
		loop_refuse(loop, LOOPWATCH_REASON_UNKNOWN_DESCRIPTOR);
		return true;
	}
	if (!descriptor || !descriptor->registered || token != token_of(descriptor))
		return false;
	if (!(descriptor->request.events & (EPOLLET | EPOLLONESHOT)) &&
	    !admit_level(loop, descriptor, outdated))
		return false;
	event->data = descriptor->request.data;
	*source = descriptor;
	return true;
}
