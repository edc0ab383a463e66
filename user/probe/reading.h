/* A consistent look at a slot that the probes are writing. */
#pragma once

#include <loopwatch_probe.h>
#include <stdbool.h>
#include <stdint.h>

/* One field of a slot, read once. */
#define SLOT_GET(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define SLOT_SET(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELEASE)

struct slot_reading {
	uint64_t now_ns;
	uint64_t start_ns; /* of the iteration in progress, or 0 */
	enum probe_state state; /* a woken thread is on the run queue */
	uint64_t since_ns; /* when it last got or left the CPU */
	struct probe_spent spent; /* over the thread's life, up to now_ns */
	struct probe_spent start_spent; /* the same, up to start_ns */
};

struct slot_reading slot_read(const struct probe_thread *slot);

/* If the iteration from `start_ns` is still in progress, has a new one begin now in its place. */
void slot_restart(struct probe_thread *slot, uint64_t start_ns);

/*
 * When an idle thread was woken, if no hook saw that and it has not run yet. Else 0. Read it before
 * the fields that it stands in for: the probes set those before they move the clock on.
 */
static inline uint64_t slot_found_ns(const struct probe_thread *slot)
{
	uint64_t found_ns = SLOT_GET(slot->found.ns);
	bool is_fresh = found_ns > SLOT_GET(slot->clock.since_ns);

	return is_fresh && SLOT_GET(slot->clock.state) == PROBE_IDLE ? found_ns : 0;
}

/* When the iteration in progress began, or 0. Cheaper than slot_read(). */
static inline uint64_t slot_start_ns(const struct probe_thread *slot)
{
	uint64_t found_ns = slot_found_ns(slot), start_ns = SLOT_GET(slot->start_ns) ?: found_ns;

	return start_ns && SLOT_GET(slot->wait.kind) ? start_ns : 0;
}

/* The last wake-up from idleness. */
static inline uint64_t slot_awake_ns(const struct probe_thread *slot)
{
	return slot_found_ns(slot) ?: SLOT_GET(slot->awake_ns);
}
