/*
 * Wrappers that need not know a function's signature. They pass on six registers whatever it takes,
 * so a file that defines them cannot include libevent's declarations of the same functions.
 */
#pragma once

#include "../core/real.h"
#include "library.h"
#include "trampoline.h"

/*
 * Defines `name`. While the adapter is at work it returns through(real, arguments, detail), and
 * otherwise it jumps straight to the real function.
 */
#define WRAPPER(name, through, detail)                                                       \
	any_function name;                                                                   \
	static __attribute__((noinline)) long adapted_##name(long a, long b, long c, long d, \
							     long e, long f)                 \
	{                                                                                    \
		if (!library_adapted())                                                      \
			return REAL(name)(a, b, c, d, e, f);                                 \
		return through(REAL(name), (long[]){ a, b, c, d, e, f }, detail);            \
	}                                                                                    \
	long name(long a, long b, long c, long d, long e, long f)                            \
	{                                                                                    \
		if (library_state == LIBRARY_IGNORED)                                        \
			return REAL(name)(a, b, c, d, e, f);                                 \
		return adapted_##name(a, b, c, d, e, f);                                     \
	}

/* A set of arguments, counted from 0. */
#define ARG(n) (1U << (n))

/* Calls `real` with the baton, and with trampolines for the arguments in `callbacks`. */
long wrapper_guard(any_function *real, long arguments[6], unsigned int callbacks);

#define GUARDED(name) WRAPPER(name, wrapper_guard, 0)
#define GUARDED_WITH_CALLBACKS(name, callbacks) WRAPPER(name, wrapper_guard, callbacks)
