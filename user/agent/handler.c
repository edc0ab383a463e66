/*
 * The handler adapter, for programs that call loopwatch_allow_shedding().
 *
 * The owner is handed one event per wait, so the agent knows which tree it runs until it waits
 * again. The rest of each batch stays in the loop's queue, where a spare can reach it.
 */
#define LOOPWATCH_AGENT
#include <fcntl.h>
#include <loopwatch.h>
#include <stdlib.h>

#include "core/block.h"
#include "core/group.h"
#include "core/real.h"
#include "core/registry.h"
#include "core/settings.h"
#include "core/spare.h"
#include "core/wait.h"
#include "core/worker.h"

#define BATCH_SIZE 256

int loopwatch_allow_shedding(int epfd, loopwatch_handler *handler, void *arg);
int loopwatch_group(int epfd, int fd, const char *name);

/* By loop id, under that loop's lock. */
static struct declaration {
	loopwatch_handler *handler;
	void *arg;
} declarations[REGISTRY_LOOPS];

/* An event that was registered behind the agent's back waits in a descriptor of its own. */
static struct descriptor *stand_in_for(const struct epoll_event *event)
{
	struct descriptor *descriptor = calloc(1, sizeof(*descriptor));

	if (descriptor) {
		descriptor->fd = -1;
		descriptor->request = *event;
	}
	return descriptor;
}

static OUT_OF_LINE int collect(struct loop *loop, struct worker *worker, struct wait wait)
{
	struct descriptor *sources[BATCH_SIZE];
	struct epoll_event events[BATCH_SIZE];
	int count;

	wait.events = events;
	/* One of several waiters must not keep events from the others. */
	wait.capacity = worker ? BATCH_SIZE : 1;
	count = wait_collect(loop, worker, &wait, sources);
	for (int i = 0; i < count; i++) {
		struct descriptor *source = sources[i] ? sources[i] : stand_in_for(&events[i]);

		if (!source)
			continue;
		source->ready = (source->member.queued ? source->ready : 0) | events[i].events;
		member_enqueue(loop, &source->member);
	}
	return count;
}

static bool deliver(struct member *member, struct epoll_event *event)
{
	struct descriptor *descriptor = (struct descriptor *)member;

	if (!descriptor)
		return false;
	event->events = descriptor->ready;
	event->data = descriptor->request.data;
	if (descriptor->fd < 0)
		free(descriptor);
	return true;
}

static bool begin(struct worker *worker, struct epoll_event *event)
{
	return deliver(worker_begin(worker), event);
}

static bool has_timeout(const struct wait *wait)
{
	return wait->call == WAIT_PRECISE ? wait->timeout != NULL : wait->timeout_ms >= 0;
}

/* Until something has been shed, a wait without a timeout does not return empty-handed. */
static bool may_return_nothing(const struct worker *owner, const struct wait *wait)
{
	return has_timeout(wait) || worker_slot(owner)->relieved;
}

static int hand_out(struct worker *owner, const struct wait *wait)
{
	bool relieved = worker_end(owner);

	if (!relieved && begin(owner, wait->events))
		return 1;
	/*
	 * After a stall the owner asks the kernel whatever is queued, which ends its iteration. It
	 * does not block, since handlers on spares may have made the program's timeout wrong.
	 */
	do {
		int count =
			collect(owner->loop, owner, relieved ? wait_with_timeout(wait, 0) : *wait);

		if (count < 0)
			return count;
		if (!owner->present)
			return deliver(member_take(owner->loop), wait->events);
		if (begin(owner, wait->events))
			return 1;
	} while (!may_return_nothing(owner, wait));
	return 0;
}

/*
 * Once a second thread has waited, there is no telling when a handler returns. The first may never
 * wait again, so nothing is held for it.
 */
static OUT_OF_LINE int share_out(struct loop *loop, const struct wait *wait)
{
	struct member *member;
	int count = 0;

	loop_refuse(loop, LOOPWATCH_REASON_SHARED_LOOP);
	if (loop_owner(loop)->present && !loop_caller(loop))
		loop_disown(loop);
	member = member_take(loop);
	if (!member) {
		count = collect(loop, NULL, *wait);
		member = member_take(loop);
	}
	return deliver(member, wait->events) ? 1 : count < 0 ? count : 0;
}

static __attribute__((flatten)) int wait_for_program(struct loop *loop, const struct wait *wait)
{
	struct worker *owner = NULL;
	int count;

	if (wait->capacity <= 0 || !wait->events)
		return wait_as_outsider(loop, wait);
	loop_lock(loop);
	if (loop->adapter && !spare_self && !loop->shared)
		owner = loop_own(loop);
	loop->shared = !owner;
	count = owner ? hand_out(owner, wait) : share_out(loop, wait);
	loop_unlock(loop);
	return count;
}

static int step(struct worker *spare)
{
	struct loop *loop = spare->loop;
	struct declaration declaration;
	struct epoll_event event;
	int epfd, timeout_ms = 0;
	sigset_t mask;

	loop_lock(loop);
	if (begin(spare, &event)) {
		declaration = declarations[loop->id];
		mask = loop->signal_mask;
		epfd = loop->epfd;
		loop_unlock(loop);
		spare_enter_handler(&mask, epfd);
		declaration.handler(&event, declaration.arg);
		spare_leave_handler(epfd);
		loop_lock(loop);
		worker_end(spare);
	} else if (worker_dispatches(spare)) {
		if (collect(loop, spare, (struct wait){ .call = WAIT_PLAIN }) < 0)
			loop_refuse(loop, LOOPWATCH_REASON_UNKNOWN_DESCRIPTOR);
		timeout_ms = member_next(loop) ? 0 : -1;
	}
	loop_unlock(loop);
	return timeout_ms;
}

static const struct adapter handler_adapter = {
	.wait = wait_for_program,
	.step = step,
	.program_owns_epoll = true,
};

/* Only an epoll instance answers ENOENT when asked to remove what it does not hold. */
static int check_instance(int epfd)
{
	int probe = LIBC(epoll_create1)(EPOLL_CLOEXEC), err;

	if (probe < 0)
		return -errno;
	LIBC(epoll_ctl)(epfd, EPOLL_CTL_DEL, probe, NULL);
	err = errno == ENOENT ? 0 : probe == epfd ? -EBADF : -errno;
	raw_syscall(SYS_close, probe);
	return err;
}

static int declare(int epfd, struct declaration declaration)
{
	int err = declaration.handler ? check_instance(epfd) : -EINVAL;
	struct loop *loop;

	if (err)
		return err;
	if (settings_get()->refusal) {
		block_post_refusal(settings_get()->refusal);
		return 0;
	}
	if (registry_instance(epfd))
		return -EEXIST;
	if (registry_has_trait(epfd, FD_IN_USE))
		return -EBUSY;
	loop = epfd < REGISTRY_FDS ? loop_open(&handler_adapter, epfd) : NULL;
	if (!loop)
		return -ENOMEM;
	loop_lock(loop);
	declarations[loop->id] = declaration;
	loop_unlock(loop);
	return 0;
}

int loopwatch_allow_shedding(int epfd, loopwatch_handler *handler, void *arg)
{
	int saved_errno = errno;
	int err = declare(epfd, (struct declaration){ .handler = handler, .arg = arg });

	errno = saved_errno;
	return err;
}

static int group(int epfd, int fd, const char *name)
{
	struct loop *loop = registry_instance(epfd);
	struct descriptor *descriptor;
	int err;

	if (!name)
		return -EINVAL;
	if (fcntl(fd, F_GETFD) < 0)
		return -EBADF;
	if (!loop)
		return settings_get()->refusal ? 0 : -ENOENT;
	loop_lock(loop);
	descriptor = descriptor_get(loop, fd);
	err = descriptor ? group_join(loop, descriptor, name) : -ENOMEM;
	loop_unlock(loop);
	return err;
}

int loopwatch_group(int epfd, int fd, const char *name)
{
	int saved_errno = errno;
	int err = group(epfd, fd, name);

	errno = saved_errno;
	return err;
}
