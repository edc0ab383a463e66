/*
 * Drives the agent's core through random histories on a real epoll instance, beside a model that
 * knows trees only as labels. One thread plays every worker, so a seed repeats exactly.
 */
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cmocka.h>

#include "agent/core/group.h"
#include "agent/core/interest.h"
#include "agent/core/registry.h"
#include "agent/core/spare.h"
#include "agent/core/wait.h"
#include "agent/core/worker.h"

#define SEEDS 1500
#define STEPS 400
#define SOURCES 10
#define WORKERS 4
#define NAMES 2
#define OUTSIDER (-1)
#define LABELS (STEPS + 1)

struct source {
	int fd; /* or -1 */
	bool root;
	int tree; /* a label, or 0 */
	unsigned int names;
	bool registered;
	struct epoll_event request;
	bool readable;
	bool owed; /* a delivery, by epoll's rules */
	bool armed;
	uint64_t queued_at; /* or 0 */
};

static struct model {
	struct loop *loop;
	unsigned int seed;
	uint64_t clock;
	int labels;
	struct source sources[SOURCES];
	unsigned int running[LABELS], holding[LABELS]; /* sets of workers, by label */
	int named[NAMES]; /* the label of each name */
	int dispatcher;
	bool conflict;
} model;

static struct {
	unsigned int shed, held, conflicts;
} seen;

static const struct adapter adapters[] = {
	{ .program_owns_epoll = true },
	{ .program_owns_epoll = true, .coalesces_changes = true },
};

static unsigned int pick(unsigned int count)
{
	return rand_r(&model.seed) % count;
}

static int tree_run_by(int worker)
{
	for (int label = 1; worker != OUTSIDER && label <= model.labels; label++)
		if (model.running[label] & 1U << worker)
			return label;
	return 0;
}

static bool is_busy(int label)
{
	return model.running[label] || model.holding[label];
}

static void merge(int into, int from)
{
	if (into == from)
		return;
	model.conflict |= model.running[into] && model.running[from];
	model.running[into] |= model.running[from];
	model.holding[into] |= model.holding[from];
	model.running[from] = model.holding[from] = 0;
	for (int i = 0; i < SOURCES; i++)
		if (model.sources[i].tree == from)
			model.sources[i].tree = into;
	for (int name = 0; name < NAMES; name++)
		if (model.named[name] == from)
			model.named[name] = into;
}

static void touch(int actor, const struct source *source)
{
	int tree = source->tree;

	if (actor != OUTSIDER && tree &&
	    !(model.holding[tree] & 1U << actor && !model.running[tree]))
		merge(tree_run_by(actor), tree);
}

static void place(int actor, struct source *source)
{
	if (source->tree)
		return;
	source->tree = actor == OUTSIDER || source->root ? ++model.labels : tree_run_by(actor);
	if (actor != OUTSIDER && source->root)
		model.holding[source->tree] = 1U << actor;
}

/* Picks a worker that is in a handler, or another thread, and makes the core take this for it. */
static int act_as_someone(void)
{
	int actor = pick(WORKERS);

	if (!tree_run_by(actor))
		actor = OUTSIDER;
	spare_self = actor > 0 ? &model.loop->workers[actor] : NULL;
	loop_owner(model.loop)->thread = actor ? 0 : pthread_self();
	return actor;
}

/* Handlers mostly keep their promise, or few histories would get far. */
static struct source *pick_source_for(int actor)
{
	struct source *source = &model.sources[pick(SOURCES)];
	bool foreign = actor != OUTSIDER && source->tree && source->tree != tree_run_by(actor);

	return foreign && pick(8) ? NULL : source;
}

static void open_source(struct source *source)
{
	*source = (struct source){ .fd = eventfd(0, EFD_NONBLOCK), .root = pick(2) };
	if (source->root)
		registry_add_trait(source->fd, FD_LISTENER);
}

static void change_registration(void)
{
	static const uint32_t modes[] = { 0, 0, EPOLLET, EPOLLONESHOT };
	int actor = act_as_someone(), op;
	struct source *source = pick_source_for(actor);

	if (!source)
		return;
	if (source->fd < 0)
		open_source(source);
	op = !source->registered ? EPOLL_CTL_ADD : pick(3) ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;
	source->request =
		(struct epoll_event){ EPOLLIN | modes[pick(4)], { .u64 = ++model.clock } };
	assert_int_equal(interest_control(model.loop, op, source->fd, &source->request), 0);
	source->registered = source->armed = op != EPOLL_CTL_DEL;
	source->owed = source->registered && source->readable;
	source->queued_at = 0;
	touch(actor, source);
	place(actor, source);
}

static void forget(struct loop *loop, void *arg)
{
	const struct fd_range *range = arg;

	descriptor_forget_range(loop, range->first, range->last);
}

static void close_as(int actor, struct source *source)
{
	if (source->registered)
		touch(actor, source);
	loop_unlock(model.loop);
	registry_forget(source->fd, source->fd, forget);
	loop_lock(model.loop);
	close(source->fd);
	*source = (struct source){ .fd = -1 };
}

static void close_source(void)
{
	int actor = act_as_someone();
	struct source *source = pick_source_for(actor);

	if (source && source->fd >= 0)
		close_as(actor, source);
}

static void expire_names(void)
{
	unsigned int in_use = 0;

	for (int i = 0; i < SOURCES; i++)
		in_use |= model.sources[i].names;
	for (int name = 0; name < NAMES; name++)
		if (!(in_use & 1U << name) && !is_busy(model.named[name]))
			model.named[name] = 0;
}

static void group_source(void)
{
	int actor = act_as_someone();
	struct source *source = pick_source_for(actor);
	unsigned int name = pick(NAMES);

	if (!source || source->fd < 0 || pick(3))
		return;
	group_join(model.loop, descriptor_get(model.loop, source->fd), name ? "one" : "other");
	place(actor, source);
	if (!(source->names & 1U << name))
		expire_names();
	if (model.named[name])
		merge(model.named[name], source->tree);
	model.named[name] = source->tree;
	source->names |= 1U << name;
}

static void signal_source(void)
{
	struct source *source = &model.sources[pick(SOURCES)];

	if (source->fd < 0)
		return;
	eventfd_write(source->fd, 1);
	source->readable = true;
	source->owed = source->armed;
}

static struct source *source_of(const struct descriptor *descriptor)
{
	for (int i = 0; i < SOURCES; i++)
		if (model.sources[i].fd == descriptor->fd)
			return &model.sources[i];
	fail_msg("an event came for the closed descriptor %d", descriptor->fd);
	return NULL;
}

static bool has_queued(int tree)
{
	for (int i = 0; i < SOURCES; i++)
		if (model.sources[i].tree == tree && model.sources[i].queued_at)
			return true;
	return false;
}

static void check_collected(void)
{
	struct pollfd instance = { .fd = model.loop->epfd, .events = POLLIN };
	bool only_held = true;

	for (int i = 0; i < SOURCES; i++) {
		const struct source *source = &model.sources[i];

		if (!source->owed)
			continue;
		assert_true(is_busy(source->tree) || has_queued(source->tree));
		only_held = only_held && is_busy(source->tree);
		seen.held += is_busy(source->tree);
	}
	if (only_held)
		assert_int_equal(poll(&instance, 1, 0), 0);
}

static void collect(void)
{
	struct descriptor *descriptors[SOURCES + 1];
	struct epoll_event events[SOURCES + 1];
	struct wait wait = { .events = events, .capacity = SOURCES + 1 };
	int count;

	if (tree_run_by(model.dispatcher))
		return;
	count = wait_collect(model.loop, model.loop->dispatcher, &wait, descriptors);
	for (int i = 0; i < count; i++) {
		struct source *source = source_of(descriptors[i]);

		assert_true(source->owed);
		assert_int_equal(events[i].data.u64, source->request.data.u64);
		member_enqueue(model.loop, &descriptors[i]->member);
		if (!source->queued_at)
			source->queued_at = ++model.clock;
	}
	check_collected();
}

static struct source *next_in_model(void)
{
	struct source *next = NULL;

	for (struct source *source = model.sources; source < model.sources + SOURCES; source++)
		if (source->queued_at && !is_busy(source->tree) &&
		    (!next || source->queued_at < next->queued_at))
			next = source;
	return next;
}

static void begin_on(int worker)
{
	struct source *source = worker == model.dispatcher ? next_in_model() : NULL;
	struct member *member = worker_begin(&model.loop->workers[worker]);
	eventfd_t count;

	assert_ptr_equal(member ? source_of((struct descriptor *)member) : NULL, source);
	if (!source)
		return;
	assert_int_equal(eventfd_read(source->fd, &count), 0);
	source->readable = source->owed = false;
	source->armed = !(source->request.events & EPOLLONESHOT);
	source->queued_at = 0;
	model.running[source->tree] = 1U << worker;
	seen.shed += worker != 0;
}

static void begin_handler(void)
{
	int worker = pick(4) ? model.dispatcher : (int)pick(WORKERS);

	if (!tree_run_by(worker))
		begin_on(worker);
}

static void end_on(int worker)
{
	if (!tree_run_by(worker))
		return;
	worker_end(&model.loop->workers[worker]);
	for (int label = 1; label <= model.labels; label++) {
		model.running[label] &= ~(1U << worker);
		model.holding[label] &= ~(1U << worker);
	}
	if (!worker)
		model.dispatcher = 0;
}

static void end_handler(void)
{
	end_on(pick(WORKERS));
}

static void raise_alarm(void)
{
	struct loopwatch_thread *slot = worker_slot(model.loop->dispatcher);
	int spare = 1 + pick(WORKERS - 1);
	bool late = !pick(4), relieves = !late && tree_run_by(model.dispatcher);

	if (tree_run_by(spare) || spare == model.dispatcher)
		return;
	slot->alarm = slot->iteration - late;
	assert_int_equal(worker_relieve(&model.loop->workers[spare]), relieves);
	if (relieves)
		model.dispatcher = spare;
}

static void start_history(unsigned int seed)
{
	model = (struct model){ .loop = loop_open(&adapters[seed % 2], epoll_create1(0)),
				.seed = seed };
	for (int i = 0; i < SOURCES; i++)
		model.sources[i].fd = -1;
	loop_lock(model.loop);
	/* As if they had been started. */
	model.loop->spares = WORKERS - 1;
	for (int worker = 1; worker < WORKERS; worker++)
		model.loop->workers[worker].era = model.loop->era;
	loop_own(model.loop);
}

/* Whatever happened, the owner alone now gets every event that is still owed. */
static void finish_history(void)
{
	int epfd = model.loop->epfd;

	for (int worker = 0; worker < WORKERS; worker++)
		end_on(worker);
	for (int round = 0; round < SOURCES; round++) {
		collect();
		begin_on(0);
		end_on(0);
	}
	for (int i = 0; i < SOURCES; i++) {
		assert_false(model.sources[i].owed);
		if (model.sources[i].fd >= 0)
			close_as(OUTSIDER, &model.sources[i]);
	}
	loop_close(model.loop);
	loop_unlock(model.loop);
	close(epfd);
}

static void core_agrees_with_the_model(void **state)
{
	static void (*const steps[])(void) = {
		change_registration,
		change_registration,
		close_source,
		group_source,
		signal_source,
		signal_source,
		signal_source,
		signal_source,
		collect,
		collect,
		begin_handler,
		begin_handler,
		begin_handler,
		end_handler,
		end_handler,
		raise_alarm,
		raise_alarm,
	};

	for (unsigned int seed = 1; seed <= SEEDS; seed++) {
		start_history(seed);
		for (int i = 0; i < STEPS && !model.conflict; i++) {
			steps[pick(sizeof(steps) / sizeof(*steps))]();
			assert_int_equal(model.loop->dispatcher->index, model.dispatcher);
			assert_int_equal(model.loop->refusal,
					 model.conflict ? LOOPWATCH_REASON_CONFLICT : 0);
		}
		seen.conflicts += model.conflict;
		finish_history();
	}
	assert_true(seen.shed > SEEDS && seen.held > SEEDS && seen.conflicts > 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(core_agrees_with_the_model) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
