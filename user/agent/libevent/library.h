/* Whether the libevent adapter is at work in this process. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum library_state {
	LIBRARY_UNCHECKED,
	LIBRARY_IGNORED,
	LIBRARY_ADAPTED,
};

extern _Atomic enum library_state library_state __attribute__((visibility("hidden")));

bool library_check(void) __attribute__((cold));

/* If not, every wrapper only forwards its call. */
static inline bool library_adapted(void)
{
	enum library_state state = library_state;

	return state == LIBRARY_UNCHECKED ? library_check() : state == LIBRARY_ADAPTED;
}

/* For the wrapper of event_base_once(): true if the call is library_check()'s and is to fail. */
bool library_answer_probe(void);
bool library_contains(const void *function);
/* The base that event_init() made, which libevent uses wherever it is given none. */
struct event_base *library_current_base(void);
