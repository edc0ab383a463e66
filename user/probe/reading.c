#include "probe/reading.h"

#include "base/clock.h"

/* A writer holds the clock for nanoseconds. One that a hypervisor has paused is not waited for. */
#define MAX_ATTEMPTS 1000

struct slot_reading slot_read(const struct probe_thread *slot)
{
	struct slot_reading reading;
	struct probe_wakeup found;
	struct probe_clock clock;
	int attempts = 0;
	uint32_t sequence;

	do {
		sequence = SLOT_GET(slot->clock.sequence);
		reading.start_ns = slot_start_ns(slot);
		reading.start_spent = slot->start_spent;
		clock = slot->clock;
		found = slot->found;
		reading.now_ns = clock_now_ns();
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	} while ((sequence % 2 || sequence != SLOT_GET(slot->clock.sequence) ||
		  reading.start_ns != slot_start_ns(slot)) &&
		 ++attempts < MAX_ATTEMPTS);

	if (probe_clock_sleeps(&clock) && found.ns > clock.since_ns) {
		clock.woken_ns = found.ns;
		clock.woken_state = found.state;
	}
	reading.state = clock.woken_ns ? clock.woken_state : clock.state;
	reading.since_ns = clock.since_ns;
	reading.spent = clock.spent;
	probe_clock_advance(&clock, reading.now_ns, &reading.spent);
	return reading;
}

void slot_restart(struct probe_thread *slot, uint64_t start_ns)
{
	struct slot_reading reading = slot_read(slot);
	__u64 expected_ns = start_ns;

	if (start_ns && __atomic_compare_exchange_n(&slot->start_ns, &expected_ns, reading.now_ns,
						    false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		slot->start_spent = reading.spent;
}
