/* Signals the agent when a loop stalls, and reports what it did. */
#include "act/shed.h"

#include "act/action.h"
#include "act/shed_block.h"
#include "probe/memory_lock.h"

#define UNDECLARED \
	"the program is not declared safe to shed: see LOOPWATCH_SHED and loopwatch_allow_shedding()"
/* Every thread of a loop may be stalled, with as many stalls again waiting to be described. */
#define CASES (2 * LOOPWATCH_BLOCK_THREADS)

/* One stall that was raised. */
struct shed_case {
	uint64_t stall;
	pid_t own_tid;
	uint32_t iteration; /* as the agent numbers it */
	bool signalled;
	bool open;
	struct shed_outcome outcome;
	const char *skipped;
};

struct shed_loop {
	/* The analyst's. */
	GPtrArray *all;
	struct probe *probe;
	pid_t pid;
	int fd;
	bool loaded;
	const char *refusal; /* of a loop that has no block */

	bool allowed;
	GMutex lock; /* guards the rest, and is never held across anything slow */
	struct loopwatch_block *block; /* only the analyst changes it */
	_Atomic bool wanted; /* the block is to be looked for again */
	struct shed_case *cases; /* a ring, from the first alarm */
	unsigned int next_case;
};

struct search {
	const struct shed_loop *loop;
	struct loopwatch_block *found;
	const char *refusal;
};

static void consider(struct loopwatch_block *block, void *arg)
{
	struct search *search = arg;
	int epfd = block->epfd;

	if (epfd == LOOPWATCH_ANY_LOOP) {
		search->refusal = shed_block_refusal(block);
	} else if (epfd == search->loop->fd && !search->found) {
		search->found = block;
		return;
	}
	shed_block_unmap(block);
}

static bool has_block(const struct shed_loop *loop)
{
	return loop->block && shed_block_is_live(loop->block);
}

/* A block appears at the loop's first wait, or is replaced, at any time. */
static void find_block(struct shed_loop *loop)
{
	struct loopwatch_block *old = loop->block;
	struct search search = { .loop = loop, .refusal = UNDECLARED };
	struct shed_scan scan;

	if (!memory_lock_await_thread(loop->probe, loop->pid)) {
		loop->wanted = true;
		return;
	}
	scan = shed_block_scan(loop->pid, consider, &search);
	loop->loaded = scan.loaded;
	loop->refusal = scan.problem ? scan.problem : search.refusal;
	g_mutex_lock(&loop->lock);
	loop->block = search.found;
	loop->wanted = false;
	g_mutex_unlock(&loop->lock);
	shed_block_unmap(old);
}

static int shed_open(const struct rule *rules, unsigned int rule_count, void **action)
{
	*action = g_ptr_array_new();
	return 0;
}

static void shed_close(void *action)
{
	g_ptr_array_unref(action);
}

static void shed_tick(void *action, uint64_t now_ns)
{
	GPtrArray *all = action;

	for (unsigned int i = 0; i < all->len; i++) {
		struct shed_loop *loop = all->pdata[i];

		if (loop->wanted)
			find_block(loop);
	}
}

static void shed_update(void *state, const struct action_loop *facts)
{
	struct shed_loop *loop = state;
	bool moved = loop->fd != facts->fd;

	loop->fd = facts->fd;
	if (moved || !has_block(loop))
		find_block(loop);
}

/* A process cannot gain a preloaded library, and its loops end when it execs. */
static void *shed_join(void *action, const struct action_loop *facts)
{
	struct shed_loop *loop = g_new0(struct shed_loop, 1);

	loop->all = action;
	loop->probe = facts->probe;
	loop->pid = facts->pid;
	loop->fd = facts->fd;
	loop->allowed = facts->rule->shed;
	g_mutex_init(&loop->lock);
	find_block(loop);
	if (loop->loaded || loop->wanted) {
		g_ptr_array_add(loop->all, loop);
		return loop;
	}
	g_mutex_clear(&loop->lock);
	g_free(loop);
	return NULL;
}

static void shed_leave(void *state)
{
	struct shed_loop *loop = state;

	g_ptr_array_remove_fast(loop->all, loop);
	shed_block_unmap(loop->block);
	g_mutex_clear(&loop->lock);
	g_free(loop->cases);
	g_free(loop);
}

static struct shed_case *find_case(const struct shed_loop *loop, uint64_t stall)
{
	for (unsigned int i = 0; loop->cases && i < CASES; i++)
		if (loop->cases[i].own_tid && loop->cases[i].stall == stall)
			return &loop->cases[i];
	return NULL;
}

static struct shed_case *open_case(struct shed_loop *loop, const struct alarm *alarm)
{
	struct shed_case *found = find_case(loop, alarm->stall);

	if (found)
		return found;
	if (!loop->cases)
		loop->cases = g_new0(struct shed_case, CASES);
	/* A stall that lasts keeps its place while shorter ones come and go. */
	for (unsigned int tries = 0; tries < CASES && (!found || found->open); tries++)
		found = &loop->cases[loop->next_case++ % CASES];
	*found = (struct shed_case){ .stall = alarm->stall,
				     .own_tid = alarm->own_tid,
				     .open = true };
	return found;
}

/* The agent's own watchdog may have shed a stall that loopwatch did not signal. */
static void read_answer(const struct shed_loop *loop, struct shed_case *shed_case)
{
	struct loopwatch_thread *thread =
		loop->block ? shed_block_thread(loop->block, shed_case->own_tid) : NULL;
	const char *obstacle;

	if (!thread || !shed_case->iteration)
		return;
	shed_block_read_outcome(thread, shed_case->iteration, &shed_case->outcome);
	obstacle = shed_block_obstacle(loop->block);
	if (shed_case->open && shed_case->signalled && obstacle)
		shed_case->skipped = obstacle;
}

static const char *explain_starvation(enum cause cause)
{
	if (cause == CAUSE_THROTTLED)
		return "the process is throttled, so another thread would not help";
	if (cause == CAUSE_STOPPED)
		return "the process is stopped";
	return "the loop is waiting for a CPU, so another thread would not help";
}

/* The counter is read first: if the stall still lasts after that, the counter is the stall's. */
static void signal_agent(struct shed_loop *loop, struct shed_case *shed_case,
			 const struct alarm *alarm)
{
	struct loopwatch_thread *thread =
		has_block(loop) ? shed_block_thread(loop->block, alarm->own_tid) : NULL;
	uint32_t iteration;

	if (!thread) {
		loop->wanted = loop->wanted || !shed_case->skipped;
		shed_case->skipped = "the agent does not know the stalled thread";
		return;
	}
	iteration = thread->iteration;
	if (!alarm->lasts(alarm))
		return;
	shed_case->iteration = iteration;
	if (!loop->allowed) {
		shed_case->skipped = "--no-shed was given";
	} else if (alarm->starved != CAUSE_UNKNOWN) {
		shed_case->skipped = explain_starvation(alarm->starved);
	} else {
		if (!shed_case->signalled)
			shed_case->skipped = NULL;
		shed_case->signalled = true;
		shed_block_raise(loop->block, thread, iteration);
	}
}

static void shed_raise(void *state, const struct alarm *alarm)
{
	struct shed_loop *loop = state;
	struct shed_case *shed_case;

	g_mutex_lock(&loop->lock);
	shed_case = open_case(loop, alarm);
	read_answer(loop, shed_case);
	signal_agent(loop, shed_case, alarm);
	g_mutex_unlock(&loop->lock);
}

static void shed_clear(void *state, const struct alarm *alarm)
{
	struct shed_loop *loop = state;
	struct shed_case *shed_case;

	g_mutex_lock(&loop->lock);
	shed_case = find_case(loop, alarm->stall);
	if (shed_case) {
		read_answer(loop, shed_case);
		shed_case->open = false;
	}
	g_mutex_unlock(&loop->lock);
}

static void shed_describe_loop(void *state, struct loop *loop)
{
	loop->agent = ((struct shed_loop *)state)->loaded;
}

static const char *explain_skip(const struct shed_loop *loop, const struct shed_case *shed_case,
				const struct stall *stall)
{
	const char *refusal = loop->block ? shed_block_refusal(loop->block) : loop->refusal;

	if (refusal)
		return refusal;
	if (shed_case->skipped)
		return shed_case->skipped;
	if (stall->cause == CAUSE_SPIN)
		return "a loop that spins holds up no event";
	return stall->state == STALL_OPEN ? NULL : "the stall ended before a spare could take over";
}

static void shed_describe(void *state, struct stall *stall)
{
	struct shed_loop *loop = state;
	struct shed_case *found, shed_case = { 0 };

	if (!loop->loaded)
		return;
	g_mutex_lock(&loop->lock);
	found = find_case(loop, stall->id);
	if (found) {
		read_answer(loop, found);
		shed_case = *found;
	}
	g_mutex_unlock(&loop->lock);
	stall->remedies.shed.present = true;
	stall->remedies.shed.events = shed_case.outcome.events;
	stall->remedies.shed.spares = shed_case.outcome.spares;
	if (!shed_case.outcome.relieved)
		stall->remedies.shed.skipped = explain_skip(loop, &shed_case, stall);
}

const struct action_ops shed_action = {
	.open = shed_open,
	.close = shed_close,
	.tick = shed_tick,
	.join = shed_join,
	.update = shed_update,
	.leave = shed_leave,
	.raise = shed_raise,
	.clear = shed_clear,
	.describe_loop = shed_describe_loop,
	.describe = shed_describe,
};

static void tally(struct loopwatch_block *block, void *arg)
{
	struct shed_status *status = arg;
	const char *refusal = shed_block_refusal(block);

	if (!refusal)
		status->loops++;
	else if (!status->refusal || block->epfd != LOOPWATCH_ANY_LOOP)
		status->refusal = refusal;
	shed_block_unmap(block);
}

struct shed_status shed_inspect(pid_t pid)
{
	struct shed_status status = { 0 };
	struct shed_scan scan = shed_block_scan(pid, tally, &status);

	status.loaded = scan.loaded;
	if (scan.problem)
		status.refusal = scan.problem;
	if (status.loaded && !status.loops && !status.refusal)
		status.refusal = UNDECLARED;
	return status;
}
