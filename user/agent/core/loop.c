#include "loop.h"

#include <string.h>
#include <time.h>

#include "bell.h"
#include "block.h"
#include "group.h"
#include "interest.h"
#include "real.h"
#include "registry.h"
#include "settings.h"
#include "spare.h"
#include "worker.h"

#define RETRY_NS (100 * NS_PER_MS)

__thread unsigned int loop_locks_held;
__thread unsigned int loop_signal_mask_changes;

uint64_t loop_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

struct loop *loop_open(const struct adapter *adapter, int epfd)
{
	struct loop *loop = registry_lock_free_loop();

	if (!loop) {
		block_post_refusal(LOOPWATCH_REASON_NO_ROOM);
		return NULL;
	}
	loop->adapter = adapter;
	loop->uses++;
	loop->shared = false;
	loop->refusal = registry_refusal();
	loop->dispatcher = loop_owner(loop);
	loop_set_instance(loop, epfd);
	loop_unlock(loop);
	return loop;
}

void loop_renumber(struct loop *loop, int epfd)
{
	loop->epfd = epfd;
	if (loop->block && epfd >= 0)
		loop->block->epfd = epfd;
}

void loop_set_instance(struct loop *loop, int epfd)
{
	bell_recall(loop);
	bell_remove(loop);
	interest_forget_all(loop);
	registry_set_instance(loop->epfd, NULL);
	registry_set_instance(epfd, loop);
	loop_renumber(loop, epfd);
	loop->inherited = false;
	loop->retry_ns = 0;
}

static void drop_queue(struct loop *loop)
{
	while (!TAILQ_EMPTY(&loop->queue))
		member_dequeue(loop, TAILQ_FIRST(&loop->queue));
}

void loop_close(struct loop *loop)
{
	loop_set_instance(loop, -1);
	loop_disown(loop);
	descriptor_forget_range(loop, 0, REGISTRY_FDS - 1);
	drop_queue(loop);
	loop->adapter = NULL;
	if (loop->block)
		loop->block->magic = 0;
	loop_tidy(loop);
}

static void drop_block(struct loop *loop)
{
	if (loop->block && loop->block != &loop->private_block)
		block_unmap(loop->block);
	loop->block = NULL;
}

void loop_tidy(struct loop *loop)
{
	if (loop->adapter || loop->threads)
		return;
	group_sweep(loop);
	drop_block(loop);
}

/* The first spare must be there before the first stall, but the kernel may refuse its parts. */
static OUT_OF_LINE void provide(struct loop *loop)
{
	uint64_t now_ns = loop_now_ns();

	if (now_ns < loop->retry_ns)
		return;
	if (!bell_install(loop))
		loop->block->obstacle = LOOPWATCH_REASON_NO_DESCRIPTOR;
	else if (loop->spares || spare_start(loop))
		return;
	loop->retry_ns = now_ns + RETRY_NS;
}

static OUT_OF_LINE void read_signal_mask(struct loop *loop)
{
	LIBC(pthread_sigmask)(SIG_BLOCK, NULL, &loop->signal_mask);
	loop->signal_mask_changes = loop_signal_mask_changes;
}

static OUT_OF_LINE void become_owner(struct loop *loop)
{
	struct worker *owner = loop_owner(loop);

	if (!loop->block)
		loop->block = block_create(loop->epfd);
	if (!loop->block)
		loop->block = memset(&loop->private_block, 0, sizeof(loop->private_block));
	loop->block->refusal = loop->refusal;
	loop->inherited = false;
	owner->present = true;
	owner->thread = pthread_self();
	worker_slot(owner)->tid = gettid();
	worker_start_iteration(owner);
	read_signal_mask(loop);
	loop->stack_size = spare_stack_size();
	interest_unmask_idle(loop);
	registry_note_owner();
}

struct worker *loop_own(struct loop *loop)
{
	struct worker *owner = loop_owner(loop);

	if (!owner->present)
		become_owner(loop);
	else if (!loop_is_mine(loop))
		return NULL;
	if (loop->signal_mask_changes != loop_signal_mask_changes)
		read_signal_mask(loop);
	if (!loop->refusal && !(loop->spares && loop->bell >= 0))
		provide(loop);
	return owner;
}

void loop_disown(struct loop *loop)
{
	struct worker *owner = loop_owner(loop);

	worker_end(owner);
	owner->present = false;
	spare_retire_all(loop);
}

void loop_await_handlers(struct loop *loop)
{
	while (loop->running)
		pthread_cond_wait(&loop->changed, &loop->lock);
}

struct worker *loop_caller(struct loop *loop)
{
	struct worker *owner = loop_owner(loop);

	if (spare_self && spare_self->loop == loop)
		return spare_self->in_handler ? spare_self : NULL;
	return owner->in_handler && loop_is_mine(loop) ? owner : NULL;
}

void loop_refuse(struct loop *loop, enum loopwatch_reason reason)
{
	if (loop->refusal)
		return;
	loop->refusal = reason;
	if (loop->block)
		loop->block->refusal = reason;
	spare_retire_all(loop);
}

/* The block, the bell and the epoll instance are still the parent's, and must not be disturbed. */
void loop_after_fork(struct loop *loop)
{
	pthread_cond_init(&loop->changed, NULL);
	drop_block(loop);
	loop->inherited = true;
	bell_remove(loop);
	drop_queue(loop);
	for (unsigned int i = 0; i < LOOPWATCH_BLOCK_THREADS; i++) {
		worker_release(&loop->workers[i]);
		loop->workers[i].present = false;
	}
	loop->dispatcher = loop_owner(loop);
	loop->sentry = loop->poller = NULL;
	loop->spares = loop->threads = 0;
	loop->era++;
	loop->retry_ns = 0;
	loop->sighting = (struct sighting){ 0 };
}
