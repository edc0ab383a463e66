/* Entering and leaving a base's loop. */
#include "../core/bell.h"
#include "../core/real.h"
#include "../core/spare.h"
#include "base.h"
#include "baton.h"
#include "dispatch.h"
#include "library.h"

void event_warnx(const char *format, ...);

/* A loop that runs inside another's callback is part of that callback, and is left to libevent. */
static int run_unadapted(struct event_base *real, int flags)
{
	bool in_pass = turn.in_pass;
	int result;

	turn.in_pass = false;
	result = REAL(event_base_loop)(real, flags);
	turn.in_pass = in_pass;
	return result;
}

int event_base_loop(struct event_base *real, int flags)
{
	struct base *base = library_adapted() ? base_find(real) : NULL;
	int result;

	if (!base)
		return run_unadapted(real, flags);
	if (atomic_exchange(&base->looping, true)) {
		REAL(event_warnx)("%s: the base's loop is running already", __func__);
		return -1;
	}
	base->driven = !turn.base && !spare_self;
	result = base->driven ? dispatch_as_owner(base, flags) : run_unadapted(real, flags);
	base->looping = false;
	return result;
}

static struct base *find_driven(const struct event_base *real)
{
	struct base *base = base_find(real);

	return base && base->driven ? base : NULL;
}

/* Programs call this from signal handlers, so it does not wait for a lock that may be its own. */
int event_base_loopbreak(struct event_base *real)
{
	struct base *base = find_driven(real);

	if (!base)
		return REAL(event_base_loopbreak)(real);
	base->broke = true;
	if (base->looping && !loop_locks_held) {
		loop_lock(base->loop);
		if (loop_caller(base->loop) != base->loop->dispatcher)
			bell_wake_dispatcher(base->loop);
		loop_unlock(base->loop);
	}
	return 0;
}

int event_base_got_break(struct event_base *real)
{
	struct base *base = find_driven(real);

	return base ? base->broke : REAL(event_base_got_break)(real);
}

int event_base_got_exit(struct event_base *real)
{
	struct base *base = find_driven(real);

	return base ? base->exiting : REAL(event_base_got_exit)(real);
}

struct event *event_base_get_running_event(struct event_base *real)
{
	if (turn.base && turn.base->real == real && !turn.in_pass)
		return (struct event *)turn.base->running[turn.worker->index];
	return REAL(event_base_get_running_event)(real);
}
