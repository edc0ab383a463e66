/*
 * Stand-ins for the functions that libevent calls back.
 *
 * There is one for each function and role, not for each object. So a callback's argument stays as
 * it is, and nothing has to be freed.
 */
#pragma once

#include <stdbool.h>

/* Every wrapped function takes at most six integers or pointers, and returns one or none. */
typedef long any_function(long, long, long, long, long, long);

enum role {
	ROLE_CALLBACK, /* called in the course of another's work */
	/* Called by the loop. */
	ROLE_EVENT,
	ROLE_DEFERRED,
	ROLE_BUFFEREVENT_DEFERRED,
	ROLE_FINALIZER,
	ROLE_FREEING_FINALIZER,
};

struct callee {
	any_function *function;
	enum role role;
	bool in_library;
};

/* Returns NULL for NULL. If there is no room, shedding stops and `function` itself is returned. */
void *trampoline_wrap(void *function, enum role role);
/* What a trampoline stands in for. Any other function stands for itself. */
struct callee trampoline_unwrap(void *function);
/* Calls it, without the baton unless it is libevent's own. */
long trampoline_call(struct callee callee, const long arguments[6]);
