#include "worker.h"

#include "bell.h"
#include "block.h"
#include "interest.h"
#include "settings.h"

__thread struct loop *worker_last_loop;

void worker_start_iteration(struct worker *worker)
{
	struct loopwatch_thread *slot = worker_slot(worker);

	atomic_store_explicit(&slot->iteration, slot->iteration + 1, memory_order_relaxed);
	if (settings_get()->watchdog_ns)
		worker->iteration_start_ns = loop_now_ns();
}

static void count_shed_event(struct worker *spare)
{
	struct loop *loop = spare->loop;

	for (uint64_t rest = loop->relieved; rest; rest &= rest - 1) {
		struct loopwatch_thread *slot = &loop->block->threads[__builtin_ctzll(rest)];

		slot->events++;
		slot->spares |= worker_bit(spare);
	}
}

struct member *worker_begin(struct worker *worker)
{
	struct loop *loop = worker->loop;
	struct member *member = worker_dispatches(worker) ? member_take(loop) : NULL;

	if (!member)
		return NULL;
	worker->tree = worker->adopter = tree_hold(tree_root(member->tree));
	if (worker->tree)
		worker->tree->running = worker_bit(worker);
	worker->in_handler = true;
	worker_last_loop = loop;
	loop->running++;
	if (worker->index) {
		worker_start_iteration(worker);
		count_shed_event(worker);
	}
	if (loop->sighting.dozing) {
		loop->sighting.dozing = false;
		block_wake(loop->block);
	}
	return member;
}

void worker_release(struct worker *worker)
{
	struct loop *loop = worker->loop;
	uint64_t others = ~worker_bit(worker);

	if (!worker->in_handler)
		return;
	while (worker->held) {
		struct tree *tree = worker->held;

		worker->held = tree->next;
		tree_root(tree)->holding &= others;
		tree_drop(loop, tree);
	}
	if (worker->tree)
		tree_root(worker->tree)->running &= others;
	tree_drop(loop, worker->tree);
	worker->tree = worker->adopter = NULL;
	worker->in_handler = false;
	loop->relieved &= others;
	loop->running--;
	loop->returns++;
}

bool worker_end(struct worker *worker)
{
	struct loop *loop = worker->loop;
	bool relieved = loop->relieved & worker_bit(worker);

	worker_release(worker);
	interest_unmask_idle(loop);
	if (loop->dispatcher == worker)
		return relieved;
	if (worker->index) {
		bell_wake_dispatcher(loop);
		pthread_cond_broadcast(&loop->changed);
	} else {
		loop->dispatcher = worker;
		bell_recall(loop);
	}
	return relieved;
}

static enum loopwatch_reason find_obstacle(struct worker *stalled)
{
	if (!stalled->in_handler)
		return LOOPWATCH_REASON_NO_HANDLER;
	if (stalled->in_library)
		return LOOPWATCH_REASON_IN_LIBRARY;
	return bell_install(stalled->loop) ? LOOPWATCH_REASON_NONE : LOOPWATCH_REASON_NO_DESCRIPTOR;
}

bool worker_relieve(struct worker *spare)
{
	struct loop *loop = spare->loop;
	struct worker *stalled = loop->dispatcher;
	struct loopwatch_thread *slot = worker_slot(stalled);
	bool alarmed = slot->alarm == slot->iteration;
	enum loopwatch_reason obstacle = alarmed ? find_obstacle(stalled) : LOOPWATCH_REASON_NONE;

	loop->block->obstacle = obstacle;
	if (!alarmed || obstacle)
		return false;
	if (slot->relieved != slot->iteration) {
		/* loopwatch reads `relieved` on both sides of the counts. */
		slot->relieved = 0;
		slot->events = slot->spares = 0;
		slot->relieved = slot->iteration;
	}
	loop->relieved |= worker_bit(stalled);
	worker_start_iteration(spare);
	loop->dispatcher = spare;
	if (spare == loop->poller)
		bell_wake_dispatcher(loop);
	return true;
}
