#include "base.h"

#include <string.h>

#include "../core/block.h"
#include "../core/real.h"
#include "../core/registry.h"
#include "../libc/hooks.h"
#include "baton.h"
#include "dispatch.h"
#include "library.h"

static struct base bases[REGISTRY_LOOPS]; /* by loop id */
static atomic_uint base_count; /* none past this has been used */
static __thread struct loop *loop_being_built;

struct base *base_of_loop(const struct loop *loop)
{
	return &bases[loop->id];
}

struct base *base_find(const struct event_base *real)
{
	if (!real)
		return NULL;
	if (turn.base && turn.base->real == real)
		return turn.base;
	for (unsigned int id = 0; id < base_count; id++)
		if (bases[id].real == real)
			return &bases[id];
	return NULL;
}

static void adopt(struct event_base *real, struct loop *loop)
{
	struct base *base = base_of_loop(loop);
	unsigned int count = base_count;

	if (!base->loop) {
		base->loop = loop;
		pthread_mutex_init(&base->baton, NULL);
	}
	base->driven = false;
	base->real = real;
	while (count <= loop->id &&
	       !atomic_compare_exchange_weak(&base_count, &count, loop->id + 1))
		;
}

/* libevent registers descriptors before it returns a base, so the loop must be there by then. */
static void open_loop(int epfd)
{
	hook_epoll_created = NULL;
	loop_being_built = loop_open(&dispatch_adapter, epfd);
}

struct event_base *event_base_new_with_config(const struct event_config *config)
{
	struct event_base *real;
	struct loop *loop;
	bool on_epoll;

	if (!library_adapted())
		return REAL(event_base_new_with_config)(config);
	loop_being_built = NULL;
	hook_epoll_created = open_loop;
	real = REAL(event_base_new_with_config)(config);
	hook_epoll_created = NULL;
	loop = loop_being_built;
	on_epoll = real && !strncmp(REAL(event_base_get_method)(real), "epoll", strlen("epoll"));
	if (real && !on_epoll)
		block_post_refusal(LOOPWATCH_REASON_LIBEVENT_BACKEND);
	if (loop && on_epoll) {
		adopt(real, loop);
	} else if (loop) {
		loop_lock(loop);
		loop_close(loop);
		loop_unlock(loop);
	}
	return real;
}

static void move_loop(int epfd)
{
	loop_lock(loop_being_built);
	loop_set_instance(loop_being_built, epfd);
	loop_unlock(loop_being_built);
}

int event_reinit(struct event_base *real)
{
	struct base *base = base_find(real);
	BATON_SCOPE();
	int err;

	if (base) {
		loop_being_built = base->loop;
		hook_epoll_created = move_loop;
	}
	err = REAL(event_reinit)(real);
	hook_epoll_created = NULL;
	return err;
}

static void release(struct base *base)
{
	struct loop *loop = base->loop;

	loop_lock(loop);
	task_forget_all(base);
	member_leave(loop, &base->resolver);
	member_leave(loop, &base->stray_lookups);
	loop_close(loop);
	loop_unlock(loop);
}

/* Once libevent has freed a base, another thread may get a new one at the same address. */
static void free_base(struct event_base *real, void (*free_real)(struct event_base *),
		      bool finalize)
{
	struct base *base =
		library_adapted() ? base_find(real ? real : library_current_base()) : NULL;

	if (base && finalize)
		task_run_finalizers(base);
	if (base)
		base->real = NULL;
	free_real(real);
	if (base)
		release(base);
}

void event_base_free(struct event_base *real)
{
	free_base(real, REAL(event_base_free), true);
}

void event_base_free_nofinalize(struct event_base *real)
{
	free_base(real, REAL(event_base_free_nofinalize), false);
}
