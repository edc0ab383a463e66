/* The loops that have been found, and which threads run each. */
#pragma once

#include "stall/waits.h"
#include "watch/analyst.h"
#include "watch/ledger.h"

struct watched_loop {
	struct crew crew;
	GList link;
	struct process *process;
	uint64_t id; /* 0 until it has a record */
	pid_t tid;
	pid_t own_tid;
	char comm[PROBE_COMM_BYTES];

	struct probe_wait wait; /* the shallowest of its own */
	struct stack *wait_stack;
	GArray *listeners; /* of struct action_listener */
	bool serves;
	bool has_waker;
	unsigned int spares;
	bool found_asleep;
	bool has_stalled;
	bool presumed; /* found stalled since before attach */

	uint64_t refreshed_ns;
	uint64_t refresh_ns;
	uint64_t found_ns;
	uint64_t reported_ns;
	struct account account;
};

/* Makes `thread` one of the threads of the loop that waits as `first` says. */
void loop_join(struct analyst *analyst, struct thread *thread, const struct wait_facts *first,
	       const GArray *files, bool found_asleep);
/* For a thread that joined before the stack of its first wait had been read. */
void loop_learn_stack(struct analyst *analyst, struct thread *thread,
		      const struct wait_facts *first);
/* Takes `thread` out of its loop, if it has one. A loop ends with its last thread. */
void loop_leave(struct analyst *analyst, struct thread *thread);

/* With no thread yet. */
struct watched_loop *loop_new(struct analyst *analyst, const struct thread *thread,
			      const struct wait_facts *first);
void loop_end(struct analyst *analyst, struct watched_loop *loop);

struct wait_facts loop_wait_facts(const struct watched_loop *loop);
/* Takes `facts` as the loop's own wait from now on. */
void loop_set_wait(struct watched_loop *loop, const struct wait_facts *facts);

/* Whether the loop's stalls are reported. Writes its record if that has only now become so. */
bool loop_is_reported(struct analyst *analyst, struct watched_loop *loop);
/* Whether it has waited as a loop does. */
bool loop_is_confirmed(struct watched_loop *loop);
/* Takes note of the files that one of its threads watches. */
void loop_learn_files(struct analyst *analyst, struct watched_loop *loop, struct thread *thread,
		      const GArray *files);
/* Tells the actions its facts again. */
void loop_update_actions(struct watched_loop *loop);
/* Reads its descriptors again. */
void loop_refresh(struct analyst *analyst, struct watched_loop *loop);
/* Does that for each loop that is due, and returns when the next one is. */
uint64_t loops_refresh(struct analyst *analyst, uint64_t now_ns);

/* Brings the loop's account up to date with its threads' slots. */
void loop_harvest(struct watched_loop *loop);
bool loops_have_instance(const struct analyst *analyst, uint64_t instance);
void loop_write(struct analyst *analyst, struct watched_loop *loop);
