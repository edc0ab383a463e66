#include "library.h"

#include <dlfcn.h>
#include <event2/event.h>
#include <event2/event_compat.h>
#include <event2/event_struct.h>
#include <pthread.h>

#include "../core/block.h"
#include "../core/real.h"
#include "../core/settings.h"

/* The adapter relies on how this release's loop and internal calls behave. */
#define KNOWN_VERSION 0x02010c00

_Atomic enum library_state library_state;
static __thread bool probing;

bool library_answer_probe(void)
{
	bool was_probing = probing;

	probing = false;
	return was_probing;
}

/* event_once() calls event_base_once(), which rejects a signal before it does anything. */
static bool calls_itself_through_us(void)
{
	probing = true;
	REAL(event_once)(-1, EV_SIGNAL, NULL, NULL, NULL);
	return !library_answer_probe();
}

static enum loopwatch_reason find_refusal(void)
{
	typeof(&event_get_version_number) version = real_find("event_get_version_number");

	if (settings_get()->refusal)
		return settings_get()->refusal;
	if (!version || version() != KNOWN_VERSION ||
	    REAL(event_get_struct_event_size)() != sizeof(struct event))
		return LOOPWATCH_REASON_LIBEVENT_VERSION;
	return calls_itself_through_us() ? LOOPWATCH_REASON_NONE :
					   LOOPWATCH_REASON_LIBEVENT_SYMBOLIC;
}

static void check(void)
{
	enum loopwatch_reason refusal = LOOPWATCH_REASON_NONE;
	bool declared = settings_get()->libevent;

	if (declared)
		refusal = find_refusal();
	if (refusal)
		block_post_refusal(refusal);
	library_state = declared && !refusal ? LIBRARY_ADAPTED : LIBRARY_IGNORED;
}

bool library_check(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, check);
	return library_state == LIBRARY_ADAPTED;
}

static bool is_beside(const void *function, const char *neighbour)
{
	Dl_info one, other;

	return dladdr(function, &one) && dladdr(real_find(neighbour), &other) &&
	       one.dli_fbase == other.dli_fbase;
}

/* libevent comes as one library, or as libevent_core and libevent_extra. */
bool library_contains(const void *function)
{
	return is_beside(function, "event_assign") || is_beside(function, "evhttp_new");
}

struct event_base *library_current_base(void)
{
	struct event_base **current = real_find("event_global_current_base_");

	return current ? *current : NULL;
}
