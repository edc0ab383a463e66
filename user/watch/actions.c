#include "watch/actions.h"

const struct action_ops *const action_table[ACTION_COUNT] = { &shed_action, &steer_action,
							      &kill_action };

int actions_open(struct actions *actions, const struct rule *rules, unsigned int rule_count)
{
	int err = 0;

	for (int i = 0; i < ACTION_COUNT && !err; i++)
		err = action_table[i]->open(rules, rule_count, &actions->open[i]);
	return err;
}

void actions_join(const struct actions *actions, const struct action_loop *loop,
		  void *states[ACTION_COUNT])
{
	for (int i = 0; i < ACTION_COUNT; i++)
		states[i] = actions->open[i] ? action_table[i]->join(actions->open[i], loop) : NULL;
}

static bool alarm_lasts(const struct alarm *alarm)
{
	const struct thread *thread =
		(const void *)((const char *)alarm - offsetof(struct thread, alarm));

	return thread->span && episode_lasts(thread->span);
}

bool alarm_raise(struct episode *episode, const struct measure *measure)
{
	struct thread *thread = episode->thread;
	bool heard = false;

	/* Its loop may be about to be known. */
	if (!thread->crew)
		return true;
	thread->alarm = (struct alarm){
		.stall = episode->id,
		.own_tid = thread->own_tid,
		.spare = thread->slot->spare,
		.undecided = thread->undecided,
		.duration_ns = measure->duration_ns,
		.starved = measure_starvation(measure),
		.lasts = alarm_lasts,
	};
	thread->raised = true;
	ACTIONS_CALL(thread->crew->actions, raise, &thread->alarm);
	for (int i = 0; i < ACTION_COUNT; i++)
		heard |= thread->crew->actions[i] != NULL;
	return heard;
}

void alarm_clear(struct thread *thread)
{
	if (thread->raised)
		ACTIONS_CALL(thread->crew->actions, clear, &thread->alarm);
	thread->raised = false;
}
