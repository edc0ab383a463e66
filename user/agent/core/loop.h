/*
 * A loop that may be shed, and the threads that work on it.
 *
 * The `owner` is the program's own thread, and the other workers are spares. One of them at a time
 * is the `dispatcher`, which alone collects events and starts handlers. The role moves in two ways:
 * a spare takes it from a dispatcher that is stalled in a handler, and the owner takes it back
 * whenever its handler returns. tests/agent/handover.pml is a model of this.
 *
 * One lock guards a loop and everything that hangs from it. Every function in core/ that takes a
 * loop or a worker wants it held, unless it says otherwise. It is never held in a handler or a
 * blocking wait.
 */
#pragma once

#include <loopwatch_block.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

/* Keeps a function out of the handler adapter's path for each event, which is inlined whole. */
#define OUT_OF_LINE __attribute__((noinline))

struct loop;
struct wait;

struct worker {
	struct loop *loop;
	unsigned int index; /* in the loop and in its block; 0 is the owner */
	bool present;
	pthread_t thread;
	pid_t tid; /* of a spare, until the kernel is known to have forgotten it */
	unsigned int era; /* the loop's, when this spare's privileges were inherited */
	uint64_t iteration_start_ns; /* kept for the agent's own watchdog only */
	atomic_bool in_library; /* it holds state that no other thread may touch; needs no lock */

	bool in_handler;
	struct tree *tree; /* that the handler belongs to */
	struct tree *adopter; /* that the handler's registrations join */
	struct tree *held; /* the roots that the handler has registered */
};

/* What a loop library must supply. All are called without the lock. */
struct adapter {
	/* Stands in for the program's wait on the loop's descriptor. */
	int (*wait)(struct loop *loop, const struct wait *wait);
	/*
	 * On a spare that dispatches: runs one handler, or collects events without blocking.
	 * Returns for how many milliseconds there is nothing to do unless an event comes, or -1 for
	 * ever.
	 */
	int (*step)(struct worker *spare);
	/* The program calls epoll_ctl() itself, and the loop ends when it closes the instance. */
	bool program_owns_epoll;
	/* The dispatcher's changes to a registration may be put off until the next collection. */
	bool coalesces_changes;
};

struct cpu_sample {
	uint64_t taken_ns;
	uint64_t cpu_ns;
};

/* The agent's own watchdog's last look at the dispatcher. */
struct sighting {
	const struct worker *worker;
	uint32_t iteration;
	struct cpu_sample last, before_iteration;
	int64_t blocked_ns, starved_ns; /* its time off the CPU in this iteration */
	bool dozing; /* it sleeps until the next handler starts */
};

/*
 * Loops are never freed, only reused, so a stale pointer can always be locked. What each event
 * needs comes first: a handler's system calls leave none of it in the nearest cache.
 */
struct loop {
	pthread_mutex_t lock;
	const struct adapter *_Atomic adapter; /* NULL once the loop is closed */
	_Atomic int epfd;
	enum loopwatch_reason refusal;
	int bell;
	bool inherited; /* across fork, and not waited on since: the instance is the parent's */
	bool shared; /* a second thread has waited on it */
	unsigned int signal_mask_changes;
	struct worker *dispatcher;
	unsigned int spares; /* of this era */
	unsigned int running; /* workers that are in a handler */
	uint64_t relieved; /* a bit for each worker that lost the loop to a spare in this handler */
	uint64_t returns; /* of handlers, so far */
	TAILQ_HEAD(, member) queue; /* collected and not yet handled, oldest first */
	TAILQ_HEAD(, descriptor) masked, behind;
	struct sighting sighting;
	struct worker workers[LOOPWATCH_BLOCK_THREADS];

	unsigned int id;
	unsigned int uses; /* how often it has been opened */
	struct loopwatch_block *block; /* from the first wait */
	struct descriptor **descriptors; /* by number */
	unsigned int descriptor_count;
	void *groups; /* by name, for tsearch() */
	struct group *abandoned_groups;
	struct tree *free_trees;

	pthread_cond_t changed; /* a handler returned, or a spare has something to look at */
	struct worker *sentry; /* the parked spare that listens for alarms */
	struct worker *poller; /* the spare that is waiting for events */
	unsigned int era; /* spares of an earlier one retire */
	unsigned int threads; /* spares of any era */
	uint64_t retry_ns; /* when to try again for what the kernel refused */
	sigset_t signal_mask; /* the owner's */
	size_t stack_size; /* the owner's */
	struct loopwatch_block private_block; /* if the kernel refuses a shared one */
};

/* How many loop locks this thread holds. A signal handler that finds any must not take one. */
extern __thread unsigned int loop_locks_held;
/* Counts this thread's calls that may have changed its signal mask. */
extern __thread unsigned int loop_signal_mask_changes;

static inline void loop_lock(struct loop *loop)
{
	loop_locks_held++;
	pthread_mutex_lock(&loop->lock);
}

static inline void loop_unlock(struct loop *loop)
{
	pthread_mutex_unlock(&loop->lock);
	loop_locks_held--;
}

static inline struct worker *loop_owner(struct loop *loop)
{
	return &loop->workers[0];
}

static inline bool loop_is_mine(struct loop *loop)
{
	return loop_owner(loop)->present && pthread_equal(loop_owner(loop)->thread, pthread_self());
}

static inline uint64_t worker_bit(const struct worker *worker)
{
	return UINT64_C(1) << worker->index;
}

static inline struct loopwatch_thread *worker_slot(const struct worker *worker)
{
	return &worker->loop->block->threads[worker->index];
}

/* Takes the lock itself. Returns NULL if there is no room. */
struct loop *loop_open(const struct adapter *adapter, int epfd);

void loop_close(struct loop *loop);
/* In the child: drops the block, the queue and the spares. */
void loop_after_fork(struct loop *loop);
/* Moves the loop to another epoll instance, or with -1 to none. Trees stay as they are. */
void loop_set_instance(struct loop *loop, int epfd);
/* The same instance is to be used by this number. */
void loop_renumber(struct loop *loop, int epfd);
/* Frees what a closed loop's spares were using, if the last of them has gone. */
void loop_tidy(struct loop *loop);

/* Makes this thread the owner and readies the loop for a stall. NULL if another thread is. */
struct worker *loop_own(struct loop *loop);
/* The owner has gone, and its spares go too. */
void loop_disown(struct loop *loop);
/* Until none is running. Lets go of the lock meanwhile. */
void loop_await_handlers(struct loop *loop);
/* The worker that is running a handler of this loop on this thread, or NULL. */
struct worker *loop_caller(struct loop *loop);
/* Stops shedding for good. Handlers that have started finish. The first reason stands. */
void loop_refuse(struct loop *loop, enum loopwatch_reason reason);

uint64_t loop_now_ns(void);
