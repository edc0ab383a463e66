/* A watched program image, for as long as one of its threads has a slot. The analyst's. */
#pragma once

#include "probe/inspect.h"
#include "probe/memory_lock.h"
#include "probe/origin.h"
#include "stack/space.h"
#include "stall/rule.h"

struct process {
	pid_t pid;
	int pidfd;
	uint64_t image;
	const struct rule *rule;
	bool named;
	bool guessed; /* which thread's stall began before attach is a guess */
	unsigned int users;
	GPtrArray *loops;
	struct origin origin;
	struct space *space;
	struct memory_lock memory_lock;
	pthread_mutex_t capture_lock;

	/* The last answer of process_pipe_peer(). */
	uint64_t pipe_inode;
	uint64_t pipe_stale_ns;
	struct probe_peer pipe_peer;
};

struct processes {
	struct probe *probe;
	const struct rule *rules;
	struct symbols *symbols;
	GHashTable *table;
};

void processes_init(struct processes *processes, struct probe *probe, const struct rule *rules,
		    char *const *debug_dirs);
void processes_clear(struct processes *processes);

/* Takes a use of the process with that PID, thread and `target`, which may be gone already. */
struct process *process_get(struct processes *processes, pid_t pid, pid_t tid,
			    struct probe_target *target);
void process_put(struct processes *processes, struct process *process); /* takes NULL */
/* Stops reading the process if it has exited or execed, and says whether it has. */
bool process_notice_end(struct processes *processes, struct process *process);

/* space_unwind(), or NULL if the capture has no stack. */
struct stack *process_unwind(struct process *process, const struct capture *capture,
			     enum space_detail detail);
/* space_capture(), from either the sampler or the analyst. Takes NULL. */
void process_capture(struct process *process, struct capture *capture);

/* The process at the other end of one of its pipes, if there is just one. Else its PID is 0. */
const struct probe_peer *process_pipe_peer(struct probe *probe, struct process *process,
					   const struct probe_file *end);
