/*
 * The block through which loopwatch signals the agent, and the agent answers.
 *
 * Each loop has one, in a sealed memfd that the agent maps and closes, so that nothing the program
 * does to its descriptors can take it away. loopwatch finds it in /proc/PID/maps.
 *
 * To report a stall, loopwatch copies the thread's `iteration` to its `alarm`, adds one to `wake`
 * and wakes that futex. The agent writes everything else. Neither side trusts what it reads.
 */
#pragma once

#include <stdint.h>

#define LOOPWATCH_BLOCK_NAME "loopwatch-block"
#define LOOPWATCH_BLOCK_MAGIC 0x4b4c424cU
#define LOOPWATCH_BLOCK_VERSION 1
#define LOOPWATCH_BLOCK_THREADS 64 /* the loop's own, then its spares */
#define LOOPWATCH_ANY_LOOP (-1) /* as `epfd`: a refusal for the loops that have no block */

enum loopwatch_reason {
	LOOPWATCH_REASON_NONE,
	/* Refusals, which last. */
	LOOPWATCH_REASON_OFF,
	LOOPWATCH_REASON_BAD_SETTING,
	LOOPWATCH_REASON_NO_SPARES,
	LOOPWATCH_REASON_CONFLICT,
	LOOPWATCH_REASON_SHARED_LOOP,
	LOOPWATCH_REASON_UNKNOWN_DESCRIPTOR,
	LOOPWATCH_REASON_SPARE_CONFINED,
	LOOPWATCH_REASON_NO_ROOM,
	LOOPWATCH_REASON_EXITING,
	LOOPWATCH_REASON_LIBEVENT_ABSENT,
	LOOPWATCH_REASON_LIBEVENT_VERSION,
	LOOPWATCH_REASON_LIBEVENT_SYMBOLIC,
	LOOPWATCH_REASON_LIBEVENT_BACKEND,
	LOOPWATCH_REASON_LIBEVENT_RPC,
	LOOPWATCH_REASON_LIBEVENT_TLS,
	LOOPWATCH_REASON_LIBEVENT_RATE_GROUP,
	LOOPWATCH_REASON_LIBEVENT_SHARED_BUFFER,
	/* Obstacles, which may pass. */
	LOOPWATCH_REASON_NO_HANDLER,
	LOOPWATCH_REASON_IN_LIBRARY,
	LOOPWATCH_REASON_SPARES_BUSY,
	LOOPWATCH_REASON_NO_THREAD,
	LOOPWATCH_REASON_NO_DESCRIPTOR,
	LOOPWATCH_REASON_CONFINED,
	LOOPWATCH_REASON_COUNT
};

struct loopwatch_thread {
	_Atomic int32_t tid; /* in the process's own PID namespace; 0 if the slot is free */
	_Atomic uint32_t iteration;
	_Atomic uint32_t alarm;
	/* The last iteration in which spares stood in for this thread, and what they did in it. */
	_Atomic uint32_t relieved;
	_Atomic uint64_t events;
	_Atomic uint64_t spares; /* a bit for each slot */
};

struct loopwatch_block {
	_Atomic uint32_t magic; /* cleared when the agent lets go of the block */
	_Atomic uint32_t version;
	_Atomic int32_t epfd;
	_Atomic uint32_t wake;
	_Atomic uint32_t refusal; /* enum loopwatch_reason */
	_Atomic uint32_t obstacle; /* likewise: why the last alarm went unanswered */
	struct loopwatch_thread threads[LOOPWATCH_BLOCK_THREADS];
};

_Static_assert(sizeof(struct loopwatch_block) == 2072, "a new layout needs a new version");
