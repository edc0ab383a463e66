#include "watch/judge.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "probe/peek.h"
#include "watch/loops.h"
#include "watch/reports.h"

/* Exact, interpreted frames included, but only while the thread sleeps in that wait. */
static struct stack *live_stack(struct analyst *analyst, const struct thread *thread,
				const struct probe_wait *wait)
{
	struct probe_snapshot snapshot;
	struct capture capture = {};
	struct stack *stack = NULL;

	if (inspect_thread(analyst->probe, thread->tid, 0, &snapshot) ||
	    snapshot.state == PROBE_RUNNING || snapshot.wait.sp != wait->sp ||
	    snapshot.wait.kind != wait->kind)
		return NULL;
	if (peek_capture(analyst->probe, &snapshot, &capture))
		process_capture(thread->process, &capture);
	if (peek_still(analyst->probe, &snapshot))
		stack = process_unwind(thread->process, &capture, SPACE_FUNCTIONS);
	capture_clear(&capture);
	return stack;
}

static struct stack *key_stack(struct analyst *analyst, const struct thread *thread,
			       const struct probe_key_event *key, size_t size)
{
	struct stack *copied = NULL, *live;
	struct capture capture;

	if (size >= sizeof(*key) + sizeof(struct probe_stack)) {
		capture_from_copy((const void *)(key + 1), thread->tid, thread->own_tid, &capture);
		copied = process_unwind(thread->process, &capture, SPACE_FUNCTIONS);
		capture_clear(&capture);
	}
	if (copied && copied->complete && !copied->interpreter_unread)
		return copied;
	live = live_stack(analyst, thread, &key->wait);
	if (!live)
		return copied;
	stack_unref(copied);
	return live;
}

/* The probes cannot read the set of a thread that they found asleep, so tell them how it begins. */
static void anchor(struct thread *thread, const GArray *poll_set, const GArray *files)
{
	struct probe_wait *wait = &thread->slot->wait;

	for (unsigned int i = 0; i < poll_set->len && !wait->file; i++) {
		for_each_file(file, files) {
			if (file->fd == g_array_index(poll_set, struct pollfd, i).fd) {
				SLOT_SET(wait->file, file->file);
				SLOT_SET(wait->fd, file->fd);
			}
		}
	}
}

static GArray *key_files(struct analyst *analyst, struct thread *thread,
			 const struct probe_key_event *key)
{
	bool copied_whole = key->set_size && key->set_size < sizeof(key->set);
	g_autoptr(GArray) poll_set = copied_whole ?
					     poll_set_parse(&key->wait, key->set, key->set_size) :
					     peek_poll_set(analyst->probe, thread->tid, &key->wait);
	GArray *files =
		watched_files(analyst->probe, thread->pid, thread->tid, &key->wait, poll_set);

	if (poll_set && key->asleep)
		anchor(thread, poll_set, files);
	return files;
}

/* The probes may be replacing that entry. Then the key is announced and judged again. */
static bool set_role(struct thread *thread, const struct probe_wait *wait, enum probe_role role)
{
	for (int i = 0; i < PROBE_KEYS; i++) {
		struct probe_key *key = &thread->slot->keys[i];

		if (probe_key_matches(key, wait)) {
			SLOT_SET(key->role, role);
			SLOT_SET(key->announced, true);
			SLOT_SET(thread->slot->steady, false);
			return true;
		}
	}
	return false;
}

static void forget_loop(struct thread *thread, const struct probe_wait *wait)
{
	if (thread->slot->wait.sp == wait->sp)
		SLOT_SET(thread->slot->wait.kind, PROBE_NO_WAIT);
}

static void on_lead(struct analyst *analyst, struct thread *thread,
		    const struct probe_key_event *key, const struct wait_facts *facts,
		    const GArray *files)
{
	bool polls = !probe_wait_instance(&key->wait);

	thread->counted_up_to = key->iterations;
	loop_leave(analyst, thread);
	thread->counted_up_to = NEVER;
	thread->harvested.iterations = key->iterations;

	/* The probes could not read the set of a thread that they found asleep. */
	if (polls && key->asleep && files->len < 2 && !facts->listens) {
		forget_loop(thread, &key->wait);
	} else if (wait_is_under_a_loop(facts)) {
		set_role(thread, &key->wait, PROBE_NESTED);
		forget_loop(thread, &key->wait);
	} else {
		loop_join(analyst, thread, facts, files, key->asleep);
	}
}

/*
 * A wait that passed for nested is not. The iteration from `start_ns` ended when it was entered,
 * which `until` says if it is known, and the probes have lost count of those since.
 */
static void overrule(struct analyst *analyst, struct thread *thread, const struct probe_wait *wait,
		     enum probe_role role, uint64_t start_ns, const struct measure *until)
{
	if (!set_role(thread, wait, role))
		return;
	reports_dismiss(analyst, thread, until);
	thread->ignore_before_ns = MAX(thread->ignore_before_ns, start_ns + 1);
	inspect_adopt(analyst->probe, thread->pid, thread->tid);
	if (role == PROBE_OWN)
		slot_restart(thread->slot, start_ns);
}

static bool is_better_own_wait(const struct watched_loop *loop, const struct wait_facts *facts)
{
	if (!facts->stack || !loop->wait_stack)
		return facts->stack;
	if (facts->stack->interpreter_unread != loop->wait_stack->interpreter_unread)
		return loop->wait_stack->interpreter_unread;
	return facts->wait.sp > loop->wait.sp;
}

static void on_other(struct analyst *analyst, struct thread *thread,
		     const struct probe_key_event *key, const struct wait_facts *facts,
		     const struct measure *until)
{
	struct watched_loop *loop = thread->loop;
	struct wait_facts own = loop_wait_facts(loop);
	enum probe_role role;

	/* The first descriptor of a poll changes, and the probes know the latest. */
	if (key->role == PROBE_OWN)
		own.wait.file = key->wait.file;
	/* The stack of another thread of the loop says nothing about this one's. */
	role = loop->crew.shared && key->role == PROBE_OWN ? PROBE_OWN : wait_judge(&own, facts);
	if (loop->presumed && role == PROBE_NESTED && key->wait.kind == PROBE_EPOLL &&
	    facts->listens)
		role = PROBE_LEAD;

	if (role != PROBE_NESTED && key->role == PROBE_NESTED)
		overrule(analyst, thread, &key->wait, role, key->start_ns, until);
	else if (role != key->role)
		set_role(thread, &key->wait, role);
	if (role == PROBE_OWN && key->wait.file == own.wait.file && is_better_own_wait(loop, facts))
		loop_set_wait(loop, facts);
}

static struct stack *stack_if_reported(struct analyst *analyst, struct thread *thread,
				       GBytes *event, const GArray *files)
{
	/* The files of a program that is not reported are not even opened. */
	if (!rule_reports(thread->process->rule,
			  files_serve(files) || (thread->loop && thread->loop->id)))
		return NULL;
	/* Neither its stack nor its poll set can be read now, so it is judged again next time. */
	if (!memory_lock_await(thread->process->memory_lock)) {
		judge_ask_for_stacks(thread);
		return NULL;
	}
	if (!process_notice_end(&analyst->processes, thread->process))
		space_prepare(thread->process->space);
	return key_stack(analyst, thread, g_bytes_get_data(event, NULL), g_bytes_get_size(event));
}

static bool has_other_threads(const struct thread *thread)
{
	g_autofree char *status = procfs_read(thread->pid, "status", NULL);

	return procfs_field(status, "Threads") > 1;
}

/* That is a loop whatever its stack, so its actions need not wait for files to be read. */
static void on_listening_lead(struct analyst *analyst, struct thread *thread, GBytes *event,
			      struct wait_facts facts, const GArray *files)
{
	struct stack *stack;

	thread->undecided = thread->process->rule->steer && has_other_threads(thread);
	thread->stack_follows = true;
	on_lead(analyst, thread, g_bytes_get_data(event, NULL), &facts, files);
	thread->stack_follows = false;

	facts.stack = stack = stack_if_reported(analyst, thread, event, files);
	loop_learn_stack(analyst, thread, &facts);
	thread->undecided = false;
	if (!stack || stack->interpreter_unread)
		judge_ask_for_stacks(thread);
	stack_unref(stack);
}

void judge_key(struct analyst *analyst, const struct message *message)
{
	const struct probe_key_event *key = g_bytes_get_data(message->event, NULL);
	struct thread *thread = message->thread;
	bool leads = key->role == PROBE_LEAD || (key->role == PROBE_OWN && !thread->loop);
	struct wait_facts facts = { .wait = key->wait };
	g_autoptr(GArray) files = NULL;
	struct stack *stack;

	if (!thread->process)
		thread->process = process_get(&analyst->processes, thread->pid, thread->tid,
					      &thread->slot->target);
	if (thread->slot->spare) {
		loop_leave(analyst, thread);
		return loop_join(analyst, thread, &facts, NULL, false);
	}
	files = key_files(analyst, thread, key);
	facts.listens = files_have(files, PROBE_FILE_LISTENS);
	if (leads && facts.listens)
		return on_listening_lead(analyst, thread, message->event, facts, files);

	facts.stack = stack = stack_if_reported(analyst, thread, message->event, files);
	if (leads) {
		on_lead(analyst, thread, key, &facts, files);
	} else if (thread->loop) {
		facts.watches_loop = key->wait.kind != PROBE_IO_URING &&
				     files_include(files, probe_wait_instance(&thread->loop->wait));
		on_other(analyst, thread, key, &facts, &message->measure);
	}
	stack_unref(stack);
}

void judge_sampled_wait(struct analyst *analyst, const struct episode *episode,
			const struct sample *sample)
{
	struct thread *thread = episode->thread;
	struct wait_facts own = loop_wait_facts(thread->loop);
	struct stack *stack = process_unwind(thread->process, &sample->capture, SPACE_FUNCTIONS);
	struct wait_facts facts = {
		.wait = sample->wait,
		.stack = stack,
		.listens = sample->wait_listens,
		.watches_loop = sample->wait_watches_loop,
	};
	enum probe_role role = wait_judge(&own, &facts);

	if (role != PROBE_NESTED)
		overrule(analyst, thread, &sample->wait, role, episode->start_ns, NULL);
	stack_unref(stack);
}

void judge_ask_for_stacks(struct thread *thread)
{
	for (int i = 0; i < PROBE_KEYS; i++)
		SLOT_SET(thread->slot->keys[i].announced, false);
	SLOT_SET(thread->slot->steady, false);
}

void judge_idle_wait(struct analyst *analyst, struct thread *thread)
{
	struct wait_facts facts = { .wait = thread->slot->wait };
	struct watched_loop *loop = thread->loop;
	struct stack *stack;

	if (thread->slot->clock.state != PROBE_IDLE || facts.wait.kind != loop->wait.kind ||
	    probe_wait_instance(&facts.wait) != probe_wait_instance(&loop->wait))
		return;
	space_prepare(thread->process->space);
	stack = live_stack(analyst, thread, &facts.wait);
	facts.stack = stack;
	if (is_better_own_wait(loop, &facts))
		loop_set_wait(loop, &facts);
	stack_unref(stack);
}
