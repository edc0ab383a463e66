/* Runs every action as one. */
#pragma once

#include "watch/model.h"

struct actions {
	void *open[ACTION_COUNT]; /* NULL where no rule wants it */
};

/* Calls a member of each action's ops that has a state in `states`, with that state first. */
#define ACTIONS_CALL(states, member, ...)                                              \
	do {                                                                           \
		for (int i_ = 0; i_ < ACTION_COUNT; i_++)                              \
			if ((states)[i_] && action_table[i_]->member)                  \
				action_table[i_]->member((states)[i_], ##__VA_ARGS__); \
	} while (0)

extern const struct action_ops *const action_table[ACTION_COUNT];

int actions_open(struct actions *actions, const struct rule *rules, unsigned int rule_count);
void actions_join(const struct actions *actions, const struct action_loop *loop,
		  void *states[ACTION_COUNT]);

/* Under the roster lock. Returns whether any action heard of it. */
bool alarm_raise(struct episode *episode, const struct measure *measure);
void alarm_clear(struct thread *thread);
