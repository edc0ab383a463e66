#include "trampoline.h"

#include <stdint.h>

#include "../core/real.h"
#include "../core/registry.h"
#include "baton.h"
#include "library.h"
#include "pass.h"

#define SLOTS 512
/* A slot is one word, so that it needs no lock: an address, with the rest in its unused top. */
#define ROLE_SHIFT 60
#define IN_LIBRARY (UINT64_C(1) << 63)
#define ADDRESS_MASK ((UINT64_C(1) << ROLE_SHIFT) - 1)

void event_mm_free_(void *memory);

static _Atomic uint64_t slots[SLOTS];

static struct callee callee_in(unsigned int slot)
{
	uint64_t word = slots[slot];

	return (struct callee){ (any_function *)(word & ADDRESS_MASK),
				(word & ~IN_LIBRARY) >> ROLE_SHIFT, word & IN_LIBRARY };
}

long trampoline_call(struct callee callee, const long arguments[6])
{
	const long *a = arguments;
	bool yielded = !callee.in_library && baton_yield();
	long result = callee.function(a[0], a[1], a[2], a[3], a[4], a[5]);

	baton_retake(yielded);
	if (callee.role == ROLE_FREEING_FINALIZER)
		REAL(event_mm_free_)((void *)a[0]);
	return result;
}

static __attribute__((noinline)) long bounce(long a, long b, long c, long d, long e, long f,
					     unsigned int slot)
{
	const long arguments[] = { a, b, c, d, e, f };
	struct callee callee = callee_in(slot);

	if (turn.in_pass && callee.role != ROLE_CALLBACK && pass_capture(callee, arguments))
		return 0;
	return trampoline_call(callee, arguments);
}

/* Slot numbers are written in octal, a digit at a time. */
/* clang-format off */
#define TIMES_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define TIMES_64(X, n) TIMES_8(X, n##0) TIMES_8(X, n##1) TIMES_8(X, n##2) TIMES_8(X, n##3) \
	TIMES_8(X, n##4) TIMES_8(X, n##5) TIMES_8(X, n##6) TIMES_8(X, n##7)
#define EACH_SLOT(X) TIMES_64(X, 00) TIMES_64(X, 01) TIMES_64(X, 02) TIMES_64(X, 03) \
	TIMES_64(X, 04) TIMES_64(X, 05) TIMES_64(X, 06) TIMES_64(X, 07)
/* clang-format on */

#define DEFINE_TRAMPOLINE(slot)                                                       \
	static long trampoline_##slot(long a, long b, long c, long d, long e, long f) \
	{                                                                             \
		return bounce(a, b, c, d, e, f, slot);                                \
	}
#define NAME_TRAMPOLINE(slot) trampoline_##slot,

EACH_SLOT(DEFINE_TRAMPOLINE)
static any_function *const trampolines[SLOTS] = { EACH_SLOT(NAME_TRAMPOLINE) };

/* Returns SLOTS if they are all taken. */
static unsigned int find_slot(void *function, enum role role)
{
	uint64_t key = (uintptr_t)function | (uint64_t)role << ROLE_SHIFT;

	for (unsigned int i = 0; i < SLOTS; i++) {
		unsigned int slot = (key / 16 + i) % SLOTS;
		uint64_t word = slots[slot];

		if (!word && atomic_compare_exchange_strong(
				     &slots[slot], &word,
				     library_contains(function) ? key | IN_LIBRARY : key))
			return slot;
		if ((word & ~IN_LIBRARY) == key)
			return slot;
	}
	return SLOTS;
}

void *trampoline_wrap(void *function, enum role role)
{
	unsigned int slot;

	if (!function)
		return NULL;
	slot = find_slot(function, role);
	if (slot == SLOTS) {
		registry_refuse_all(LOOPWATCH_REASON_NO_ROOM);
		return function;
	}
	return role == ROLE_CALLBACK && callee_in(slot).in_library ? function :
								     (void *)trampolines[slot];
}

struct callee trampoline_unwrap(void *function)
{
	for (unsigned int slot = 0; slot < SLOTS; slot++)
		if (trampolines[slot] == function)
			return callee_in(slot);
	return (struct callee){ .function = function };
}
