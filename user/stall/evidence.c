#include "stall/evidence.h"

#include "stall/tally.h"
#include "stall/waits.h"

/* Past this many distinct samples, new ones count as time without a stack. */
#define MAX_ENTRIES 2048
#define MAX_BLOCKER_STACKS 256

/* Samples that agree in everything, taken together. */
struct entry {
	struct entry *next;
	enum probe_state state;
	struct reason reason;
	struct stack *stack;
	char *resource;
	struct probe_peer blocker;
	uint64_t ns;
	uint64_t scaled_ns; /* so that no state has more than the kernel measured */
};

struct blocker_stack {
	pid_t tid;
	struct stack *stack;
	bool at_release;
};

struct evidence {
	struct entry *entries;
	GHashTable *index; /* owns them */
	struct entry *last_off_cpu;
	GArray *blocker_stacks;
	unsigned int samples;

	/* What the last conclusion points to. */
	GArray *profile;
	struct blocker blocker;
	struct probe_peer blocker_peer;
};

/* Declares `entry`. */
#define FOR_EACH_ENTRY(evidence) \
	for (struct entry *entry = (evidence)->entries; entry; entry = entry->next)

static unsigned int entry_hash(const void *data)
{
	const struct entry *entry = data;

	return entry->stack ? stack_hash(entry->stack) : entry->reason.cause;
}

static gboolean entry_equal(const void *x, const void *y)
{
	const struct entry *a = x, *b = y;

	return a->state == b->state && a->reason.cause == b->reason.cause &&
	       !g_strcmp0(a->reason.detail, b->reason.detail) &&
	       !g_strcmp0(a->resource, b->resource) && a->blocker.tid == b->blocker.tid &&
	       (a->stack && b->stack ? stack_equal(a->stack, b->stack) : a->stack == b->stack);
}

static void entry_free(void *data)
{
	struct entry *entry = data;

	stack_unref(entry->stack);
	g_free(entry->resource);
	g_free(entry);
}

static void blocker_stack_clear(void *data)
{
	stack_unref(((struct blocker_stack *)data)->stack);
}

struct evidence *evidence_new(void)
{
	struct evidence *evidence = g_new0(struct evidence, 1);

	evidence->index = g_hash_table_new_full(entry_hash, entry_equal, entry_free, NULL);
	evidence->blocker_stacks = g_array_new(FALSE, FALSE, sizeof(struct blocker_stack));
	g_array_set_clear_func(evidence->blocker_stacks, blocker_stack_clear);
	evidence->profile = g_array_new(FALSE, FALSE, sizeof(struct profile_entry));
	return evidence;
}

void evidence_free(struct evidence *evidence)
{
	if (!evidence)
		return;
	g_hash_table_unref(evidence->index);
	g_array_unref(evidence->blocker_stacks);
	g_array_unref(evidence->profile);
	g_free(evidence);
}

void evidence_add(struct evidence *evidence, const struct testimony *testimony)
{
	struct entry wanted = {
		.state = testimony->state,
		.reason = testimony->reason,
		.stack = testimony->stack,
		.resource = (char *)testimony->resource,
		.blocker = testimony->blocker ? *testimony->blocker : (struct probe_peer){},
	};
	struct entry *entry = g_hash_table_lookup(evidence->index, &wanted);

	if (!entry && g_hash_table_size(evidence->index) >= MAX_ENTRIES) {
		wanted = (struct entry){ .state = wanted.state, .reason = wanted.reason };
		entry = g_hash_table_lookup(evidence->index, &wanted);
	}
	if (!entry) {
		entry = g_memdup2(&wanted, sizeof(wanted));
		entry->stack = stack_ref(wanted.stack);
		entry->resource = g_strdup(wanted.resource);
		entry->next = evidence->entries;
		evidence->entries = entry;
		g_hash_table_add(evidence->index, entry);
	}
	/* A child's name changes when it execs. */
	entry->blocker = wanted.blocker;
	entry->ns += testimony->ns;
	evidence->samples += entry->stack != NULL;
	if (entry->state != PROBE_RUNNING)
		evidence->last_off_cpu = entry;
}

void evidence_extend(struct evidence *evidence, uint64_t ns)
{
	if (evidence->last_off_cpu)
		evidence->last_off_cpu->ns += ns;
}

void evidence_add_blocker_stack(struct evidence *evidence, pid_t tid, struct stack *stack,
				bool at_release)
{
	struct blocker_stack seen = { tid, stack, at_release };

	if (evidence->blocker_stacks->len < MAX_BLOCKER_STACKS) {
		stack_ref(stack);
		g_array_append_val(evidence->blocker_stacks, seen);
	}
}

static uint64_t share(uint64_t whole, uint64_t part, uint64_t of)
{
	return of ? (uint64_t)((unsigned __int128)whole * part / of) : 0;
}

/* The kernel says how long each state lasted, and the samples how that time divides. */
static enum cause weigh_causes(struct evidence *evidence, const struct measure *measure,
			       const uint64_t state_ns[PROBE_IDLE])
{
	uint64_t sampled_ns[PROBE_IDLE] = {}, cause_ns[CAUSE_COUNT] = {};
	enum cause winner = CAUSE_UNKNOWN;

	FOR_EACH_ENTRY(evidence)
		sampled_ns[entry->state] += entry->ns;
	FOR_EACH_ENTRY(evidence) {
		uint64_t part_ns =
			share(state_ns[entry->state], entry->ns, sampled_ns[entry->state]);

		cause_ns[entry->reason.cause] += part_ns;
		entry->scaled_ns = MIN(entry->ns, part_ns);
	}
	for (int state = 0; state < PROBE_IDLE; state++)
		if (!sampled_ns[state])
			cause_ns[measure_cause(measure, state)] += state_ns[state];

	for (int cause = 0; cause < CAUSE_COUNT; cause++)
		if (cause_ns[cause] > cause_ns[winner])
			winner = cause;
	return winner;
}

static unsigned int function_hash(const void *frame)
{
	return frame_function_hash(frame);
}

static gboolean function_equal(const void *a, const void *b)
{
	return frame_same_function(a, b);
}

static gboolean line_equal(const void *a, const void *b)
{
	return ((const struct frame *)a)->line == ((const struct frame *)b)->line;
}

static bool supports(const struct entry *entry, enum cause cause)
{
	return entry->reason.cause == cause || cause == CAUSE_SPIN;
}

static bool has_culprit(const struct entry *entry, const struct frame *function)
{
	const struct frame *culprit = stack_culprit(entry->stack);

	return function ? culprit && frame_same_function(culprit, function) : true;
}

/* The function that most of the time adds up in, then its busiest line, then that line's stack. */
static void choose_stack(struct evidence *evidence, struct stall *stall)
{
	auto_tally functions = tally_init(function_hash, function_equal);
	auto_tally lines = tally_init(function_hash, line_equal);
	auto_tally stacks = tally_init(stack_hash, stack_equal);

	FOR_EACH_ENTRY(evidence)
		if (supports(entry, stall->cause) && entry->stack)
			tally_vote(&functions, stack_culprit(entry->stack), entry->scaled_ns);
	/* A few stray samples do not make a culprit of a stall that was spent in no own code. */
	if (functions.abstained * 2 > functions.total)
		functions.leader = NULL;
	FOR_EACH_ENTRY(evidence)
		if (supports(entry, stall->cause) && functions.leader &&
		    has_culprit(entry, functions.leader))
			tally_vote(&lines, stack_culprit(entry->stack), entry->scaled_ns);
	FOR_EACH_ENTRY(evidence)
		if (supports(entry, stall->cause) && has_culprit(entry, functions.leader) &&
		    (!lines.leader || line_equal(stack_culprit(entry->stack), lines.leader)))
			tally_vote(&stacks, entry->stack, entry->scaled_ns);

	stall->stack = (struct stack *)stacks.leader;
	stall->culprit = functions.leader ? stack_culprit(stall->stack) : NULL;
}

static int longer_first(const void *x, const void *y)
{
	const struct profile_entry *a = x, *b = y;

	return (a->ns < b->ns) - (a->ns > b->ns);
}

/* Returns how much time the stacks cover. */
static uint64_t build_profile(struct evidence *evidence, struct stall *stall)
{
	uint64_t covered_ns = 0;

	g_array_set_size(evidence->profile, 0);
	for (int on_cpu = 0; on_cpu <= 1; on_cpu++) {
		auto_tally stacks = tally_init(stack_hash, stack_equal);
		void *stack, *ns;
		GHashTableIter iter;

		FOR_EACH_ENTRY(evidence)
			if (entry->stack && (entry->state == PROBE_RUNNING) == on_cpu)
				tally_vote(&stacks, entry->stack, entry->scaled_ns);
		g_hash_table_iter_init(&iter, stacks.weights);
		while (g_hash_table_iter_next(&iter, &stack, &ns)) {
			struct profile_entry row = { stack, GPOINTER_TO_SIZE(ns), on_cpu };

			g_array_append_val(evidence->profile, row);
		}
		covered_ns += stacks.total;
	}
	g_array_sort(evidence->profile, longer_first);
	stall->profile = (const void *)evidence->profile->data;
	stall->profile_count = evidence->profile->len;
	return covered_ns;
}

static unsigned int peer_hash(const void *peer)
{
	return ((const struct probe_peer *)peer)->tid;
}

static gboolean peer_equal(const void *a, const void *b)
{
	return peer_hash(a) == peer_hash(b);
}

static void choose_blocker(struct evidence *evidence, const struct probe_peer *peer,
			   struct stall *stall)
{
	auto_tally stacks = tally_init(stack_hash, stack_equal);

	if (!peer || !peer->pid)
		return;
	for (unsigned int i = 0; i < evidence->blocker_stacks->len; i++) {
		struct blocker_stack *seen =
			&g_array_index(evidence->blocker_stacks, struct blocker_stack, i);

		if (seen->tid == (pid_t)peer->tid)
			tally_vote(&stacks, seen->stack, seen->at_release ? 1 : MAX_BLOCKER_STACKS);
	}
	evidence->blocker_peer = *peer;
	evidence->blocker = (struct blocker){
		.pid = peer->pid,
		.tid = peer->tid,
		.comm = evidence->blocker_peer.comm,
		.stack = (struct stack *)stacks.leader,
	};
	stall->blocker = &evidence->blocker;
}

static void choose_particulars(struct evidence *evidence, const struct measure *measure,
			       struct stall *stall)
{
	auto_tally details = tally_init(g_str_hash, g_str_equal);
	auto_tally resources = tally_init(g_str_hash, g_str_equal);
	auto_tally blockers = tally_init(peer_hash, peer_equal);

	FOR_EACH_ENTRY(evidence) {
		if (entry->reason.cause != stall->cause)
			continue;
		tally_vote(&details, entry->reason.detail, entry->scaled_ns);
		tally_vote(&resources, entry->resource, entry->scaled_ns);
		tally_vote(&blockers, entry->blocker.pid ? &entry->blocker : NULL,
			   entry->scaled_ns);
	}
	stall->detail = details.lead * 2 > details.total ? details.leader : NULL;
	stall->resource = resources.leader;
	choose_blocker(evidence, blockers.leader ?: measure_witness(measure, stall->cause), stall);
}

void evidence_conclude(struct evidence *evidence, const struct measure *measure,
		       struct stall *stall)
{
	uint64_t state_ns[PROBE_IDLE], covered_ns, working_ns;
	enum cause weighed;

	measure_split(measure, state_ns);
	stall->duration_ns = measure->duration_ns;
	stall->time = (struct time_split){
		.running_ns = state_ns[PROBE_RUNNING],
		.blocked_ns = state_ns[PROBE_BLOCKED] + state_ns[PROBE_STOPPED],
		.runqueue_ns = state_ns[PROBE_RUNQUEUE],
		.throttled_ns = state_ns[PROBE_THROTTLED],
	};
	weighed = weigh_causes(evidence, measure, state_ns);
	stall->cause = stall->cause ?: weighed;

	covered_ns = build_profile(evidence, stall);
	stall->samples = evidence->samples;
	stall->unsampled_ns = measure->duration_ns - covered_ns;
	choose_stack(evidence, stall);
	if (!stall->stack && stall->profile_count)
		stall->stack = stall->profile[0].stack;
	choose_particulars(evidence, measure, stall);

	working_ns = state_ns[PROBE_RUNNING] + state_ns[PROBE_BLOCKED];
	if (stall->cause == CAUSE_RUNQUEUE || stall->cause == CAUSE_THROTTLED ||
	    stall->cause == CAUSE_STOPPED ||
	    (covered_ns * 2 < working_ns && stall->cause != CAUSE_SPIN))
		stall->culprit = NULL;
}
