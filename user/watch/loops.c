#include "watch/loops.h"

#include "base/clock.h"
#include "probe/inspect.h"
#include "watch/judge.h"

#define MIN_REFRESH_NS (2 * NS_PER_MS)
#define MAX_REFRESH_NS NS_PER_S
/* A wait whose frames could not be read in this long is not tried again. */
#define WAIT_STACK_PATIENCE_NS (60 * NS_PER_S)

static struct action_loop action_facts(const struct watched_loop *loop)
{
	const struct process *process = loop->process;
	bool polls = !probe_wait_instance(&loop->wait);

	return (struct action_loop){
		.rule = process->rule,
		.probe = process->memory_lock.probe,
		.id = loop->id,
		.pid = process->pid,
		.tid = loop->tid,
		.own_tid = loop->own_tid,
		.pidfd = process->pidfd,
		.fd = polls ? -1 : loop->wait.fd,
		.listeners = (const void *)loop->listeners->data,
		.listener_count = loop->listeners->len,
		.named = process->named,
		.serves = loop->serves,
		.in_doubt = loop->crew.shared || loop->crew.threads->len - loop->spares > 1 ||
			    (polls && (!loop->listeners->len || !loop->account.total.iterations)) ||
			    (loop->presumed && process->guessed),
	};
}

void loop_update_actions(struct watched_loop *loop)
{
	struct action_loop facts = action_facts(loop);

	ACTIONS_CALL(loop->crew.actions, update, &facts);
}

void loop_write(struct analyst *analyst, struct watched_loop *loop)
{
	const struct process *process = loop->process;
	struct loop record = {
		.id = loop->id,
		.pid = process->pid,
		.tid = loop->tid,
		.comm = loop->comm,
		.wait = loop->wait.kind - PROBE_EPOLL,
		.cgroup = process->origin.cgroup,
		.container = process->origin.container,
		.container_pid = process->origin.container_pid,
		.threshold_ns = process->rule->threshold_ns,
	};

	ACTIONS_CALL(loop->crew.actions, describe_loop, &record);
	analyst_write(analyst, &(struct record){ .type = RECORD_LOOP, .loop = &record });
}

void loop_harvest(struct watched_loop *loop)
{
	for (unsigned int i = 0; i < loop->crew.threads->len; i++) {
		struct thread *thread = loop->crew.threads->pdata[i];

		/* A spare's handlers are not the loop's iterations. */
		if (!thread->spare)
			account_harvest(&loop->account, &thread->slot->counts, &thread->harvested,
					thread->counted_up_to);
	}
}

bool loop_is_confirmed(struct watched_loop *loop)
{
	bool ring = loop->wait.kind == PROBE_IO_URING;

	if (loop->id || loop->wait.kind == PROBE_EPOLL ||
	    (ring ? loop->found_asleep : loop->listeners->len))
		return true;
	loop_harvest(loop);
	return loop->account.total.iterations > ring || (ring && loop->serves && loop->has_stalled);
}

static uint64_t next_loop_id(void)
{
	static _Atomic uint64_t last_id;

	return ++last_id;
}

bool loop_is_reported(struct analyst *analyst, struct watched_loop *loop)
{
	const struct rule *rule = loop->process->rule;
	void *states[ACTION_COUNT] = {};
	struct action_loop facts;

	if (loop->id)
		return true;
	if (!loop_is_confirmed(loop) || !rule_reports(rule, loop->serves))
		return false;

	loop->id = next_loop_id();
	loop->reported_ns = clock_now_ns();
	facts = action_facts(loop);
	if (facts.pidfd >= 0)
		actions_join(&analyst->actions, &facts, states);
	pthread_mutex_lock(&analyst->watchdog->roster_lock);
	memcpy(loop->crew.actions, states, sizeof(states));
	pthread_mutex_unlock(&analyst->watchdog->roster_lock);

	for (unsigned int i = 0; i < loop->crew.threads->len; i++) {
		struct thread *thread = loop->crew.threads->pdata[i];

		if (loop->wait.kind == PROBE_IO_URING)
			SLOT_SET(thread->slot->settled, true);
		thread_unmute(thread, clock_now_ns());
		if (!loop->wait_stack && !thread->stack_follows)
			judge_ask_for_stacks(thread);
	}
	watchdog_kick(analyst->watchdog);
	if (analyst->started)
		loop_write(analyst, loop);
	return true;
}

/* Without one, a poll loop ends with the first descriptor of its last wait. */
static void set_anchor(struct thread *thread, const struct probe_file *anchor)
{
	struct probe_thread *slot = thread->slot;

	if (anchor && anchor->file == slot->anchor_file)
		return;
	SLOT_SET(slot->anchor_file, 0);
	if (!anchor)
		return;
	SLOT_SET(slot->anchor_fd, anchor->fd);
	SLOT_SET(slot->anchor_file, anchor->file);
}

void loop_learn_files(struct analyst *analyst, struct watched_loop *loop, struct thread *thread,
		      const GArray *files)
{
	/* A thread that has exited shows no files. */
	if (files->len)
		g_array_set_size(loop->listeners, 0);
	for_each_file(file, files) {
		struct action_listener listener = { .fd = file->fd, .inode = file->inode };

		if (file->flags & PROBE_FILE_LISTENS)
			g_array_append_val(loop->listeners, listener);
	}
	loop->serves |= files_serve(files);
	loop->has_waker |= files_have(files, PROBE_FILE_PAIRED);
	loop->refreshed_ns = clock_now_ns();
	if (loop->listeners->len && loop->wait.kind != PROBE_IO_URING)
		SLOT_SET(thread->slot->settled, true);

	if (!probe_wait_instance(&loop->wait) && files->len)
		set_anchor(thread, files_anchor(files));

	loop_update_actions(loop);
	loop_is_reported(analyst, loop);
}

void loop_refresh(struct analyst *analyst, struct watched_loop *loop)
{
	struct thread *thread = loop->crew.owner;
	g_autoptr(GArray) files = NULL;

	/* The probes may have moved the thread on to another loop. */
	if (!thread || thread->slot->wait.kind != loop->wait.kind ||
	    probe_wait_instance(&thread->slot->wait) != probe_wait_instance(&loop->wait))
		return;
	loop_harvest(loop);
	files = loop_files(analyst->probe, thread);
	loop_learn_files(analyst, loop, thread, files);
}

struct wait_facts loop_wait_facts(const struct watched_loop *loop)
{
	return (struct wait_facts){
		.wait = loop->wait,
		.stack = loop->wait_stack,
		.listens = loop->listeners->len,
		.serves = loop->serves,
		.has_waker = loop->has_waker,
	};
}

void loop_set_wait(struct watched_loop *loop, const struct wait_facts *facts)
{
	struct stack *stack = stack_ref((struct stack *)facts->stack);

	stack_unref(loop->wait_stack);
	loop->wait_stack = stack;
	loop->wait = facts->wait;
}

static bool lacks_wait_stack(const struct watched_loop *loop, uint64_t now_ns)
{
	return (!loop->wait_stack || loop->wait_stack->interpreter_unread) && loop->crew.owner &&
	       loop->id && now_ns < loop->reported_ns + WAIT_STACK_PATIENCE_NS;
}

/* A loop's descriptors matter until it is known to serve, while it is acted on, and if it polls. */
static bool needs_files(const struct watched_loop *loop)
{
	const struct rule *rule = loop->process->rule;

	return !loop->id || rule->steer || (rule->kill_after_ns && !loop->serves) ||
	       !probe_wait_instance(&loop->wait);
}

static void refresh_if_due(struct analyst *analyst, struct watched_loop *loop, uint64_t now_ns)
{
	struct thread *owner = loop->crew.owner;

	if (now_ns < loop->refresh_ns)
		return;
	if (lacks_wait_stack(loop, now_ns))
		judge_idle_wait(analyst, owner);
	if (needs_files(loop) && owner && SLOT_GET(owner->slot->entered_ns) > loop->refreshed_ns)
		loop_refresh(analyst, loop);

	/* Rounded, so that many loops share one wake-up. */
	loop->refresh_ns = now_ns - loop->found_ns < MAX_REFRESH_NS ?
				   now_ns + MAX(now_ns - loop->found_ns, MIN_REFRESH_NS) :
				   (now_ns / MAX_REFRESH_NS + 1) * MAX_REFRESH_NS;
	if (!needs_files(loop) && !lacks_wait_stack(loop, now_ns))
		loop->refresh_ns = NEVER;
}

uint64_t loops_refresh(struct analyst *analyst, uint64_t now_ns)
{
	uint64_t next_ns = NEVER;

	for (GList *link = analyst->loops.head; link; link = link->next) {
		struct watched_loop *loop = link->data;

		refresh_if_due(analyst, loop, now_ns);
		next_ns = MIN(next_ns, loop->refresh_ns);
	}
	return next_ns;
}

bool loops_have_instance(const struct analyst *analyst, uint64_t instance)
{
	for (GList *link = analyst->loops.head; link; link = link->next)
		if (probe_wait_instance(&((struct watched_loop *)link->data)->wait) == instance)
			return true;
	return false;
}

struct watched_loop *loop_new(struct analyst *analyst, const struct thread *thread,
			      const struct wait_facts *first)
{
	struct watched_loop *loop = g_new0(struct watched_loop, 1);

	loop->crew.threads = g_ptr_array_new();
	loop->link.data = loop;
	loop->process = thread->process;
	loop->tid = thread->tid;
	loop->own_tid = thread->own_tid;
	memcpy(loop->comm, thread->slot->comm, sizeof(loop->comm) - 1);
	loop->listeners = g_array_new(FALSE, FALSE, sizeof(struct action_listener));
	loop->presumed = !first->wait.sp;
	loop->found_ns = clock_now_ns();
	loop->refresh_ns = loop->found_ns + MIN_REFRESH_NS;
	loop_set_wait(loop, first);
	analyst->refresh_ns = MIN(analyst->refresh_ns, loop->refresh_ns);
	g_ptr_array_add(loop->process->loops, loop);
	g_queue_push_tail_link(&analyst->loops, &loop->link);
	return loop;
}

void loop_end(struct analyst *analyst, struct watched_loop *loop)
{
	if (loop->id) {
		analyst_begin(analyst);
		ledger_close(analyst, loop);
	} else if (loop_is_confirmed(loop)) {
		ledger_count_unreported(analyst->ledger);
	}
	ACTIONS_CALL(loop->crew.actions, leave);
	g_queue_unlink(&analyst->loops, &loop->link);
	g_ptr_array_remove_fast(loop->process->loops, loop);
	g_ptr_array_unref(loop->crew.threads);
	g_array_unref(loop->listeners);
	stack_unref(loop->wait_stack);
	g_free(loop);
}
