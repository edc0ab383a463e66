/*
 * A filter and what it wraps, like the two ends of a pair, use each other's buffers without
 * changing any event. So they are one tree from the start, wherever they were made.
 */
#include <event2/bufferevent.h>
#include <event2/bufferevent_struct.h>

#include "../core/real.h"
#include "base.h"
#include "baton.h"
#include "library.h"

static void couple(struct bufferevent *first, struct bufferevent *second)
{
	struct base *base = base_find(first->ev_base);
	const struct event *events[] = { &first->ev_read, &first->ev_write, &second->ev_read,
					 &second->ev_write };
	struct task *reader;

	if (!base)
		return;
	loop_lock(base->loop);
	reader = task_register_event(base, &first->ev_read);
	for (size_t i = 0; reader && i < sizeof(events) / sizeof(*events); i++) {
		struct task *task = task_get(base, events[i]);

		if (!task)
			break;
		task->coupled = true;
		member_join(base->loop, &task->member, reader->member.tree);
	}
	loop_unlock(base->loop);
}

static void *wrap(void *callback)
{
	return library_adapted() ? trampoline_wrap(callback, ROLE_CALLBACK) : callback;
}

struct bufferevent *bufferevent_filter_new(struct bufferevent *underlying,
					   bufferevent_filter_cb input,
					   bufferevent_filter_cb output, int options,
					   void (*free_context)(void *), void *context)
{
	BATON_SCOPE();
	struct bufferevent *filter = REAL(bufferevent_filter_new)(
		underlying, wrap(input), wrap(output), options, wrap(free_context), context);

	if (filter)
		couple(underlying, filter);
	return filter;
}

int bufferevent_pair_new(struct event_base *real, int options, struct bufferevent *pair[2])
{
	BATON_SCOPE();
	int err = REAL(bufferevent_pair_new)(real, options, pair);

	if (!err)
		couple(pair[0], pair[1]);
	return err;
}
