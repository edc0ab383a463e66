/*
 * Actions: what loopwatch may do about a stall. Each is one module that defines a struct
 * action_ops, and keeps a state of its own for each loop that it cares about.
 */
#pragma once

#include "probe/probe.h"
#include "stall/record.h"
#include "stall/rule.h"

struct action_listener {
	int fd; /* in the loop's process */
	uint64_t inode; /* to tell that the descriptor is still this socket */
};

/* Lent for one call. */
struct action_loop {
	const struct rule *rule; /* outlives the action */
	struct probe *probe; /* so does this */
	uint64_t id;
	pid_t pid;
	pid_t tid;
	pid_t own_tid; /* as the process's own PID namespace numbers it */
	int pidfd; /* stays open until leave() */
	int fd; /* of the epoll or io_uring instance, or -1 */
	const struct action_listener *listeners; /* that this loop polls */
	unsigned int listener_count;
	bool named; /* -p or --comm selects this very process */
	bool serves; /* it has watched a listener, or several connections at once */
	bool in_doubt; /* it may not be a loop, or its thread may not be the one that runs it */
};

/* An iteration that is over the threshold now. */
struct alarm {
	uint64_t stall; /* the id that its records will have */
	pid_t own_tid; /* of the stalled thread */
	bool spare;
	bool undecided; /* its thread may yet turn out to take turns with others, and be healthy */
	uint64_t duration_ns;
	/* So far mostly runqueue, throttled or stopped, and which; else CAUSE_UNKNOWN. */
	enum cause starved;
	/* Whether the thread is still in that iteration at the moment of the call. */
	bool (*lasts)(const struct alarm *alarm);
};

/*
 * raise() and clear() run on the watchdog, which they must never keep waiting. The rest run on the
 * analyst. They can overlap, except that nothing else runs for a loop before join() has returned or
 * once leave() has begun. Any member may be NULL.
 */
struct action_ops {
	/* Sets *action to NULL if no rule wants it. On failure the reason has been printed. */
	int (*open)(const struct rule *rules, unsigned int rule_count, void **action);
	void (*close)(void *action);
	/* Every loop that was there at the start has joined. */
	void (*started)(void *action);
	/* About every 100 ms while a stall is open, and otherwise at no fixed times. */
	void (*tick)(void *action, uint64_t now_ns);

	/* Returns the state for this loop, or NULL to hear no more of it. */
	void *(*join)(void *action, const struct action_loop *loop);
	/* The loop's facts were read again: soon after join(), then less and less often. */
	void (*update)(void *state, const struct action_loop *loop);
	void (*leave)(void *state);

	/* At the threshold, and then every few milliseconds while the iteration lasts. */
	void (*raise)(void *state, const struct alarm *alarm);
	/* That iteration is over, or has turned out to be no stall. */
	void (*clear)(void *state, const struct alarm *alarm);

	/* Fills in the action's part of the record that is about to be written. */
	void (*describe_loop)(void *state, struct loop *loop);
	/*
	 * The same for a stall; strings must last until the next call. A stall that ended before it
	 * was flagged, or a spin, is described without having been raised.
	 */
	void (*describe)(void *state, struct stall *stall);
	/* That record has been written. There is an open one when kill_after_ns is reached. */
	void (*written)(void *state, const struct stall *stall);
};

extern const struct action_ops shed_action;
extern const struct action_ops steer_action;
extern const struct action_ops kill_action;
