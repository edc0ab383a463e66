#include "registry.h"

#include <errno.h>
#include <stdlib.h>

#include "real.h"

#define MANY_USERS UINT8_MAX

/* Loops are named by id plus one, so that the table starts out as untouched zero pages. */
struct fd_entry {
	_Atomic uint8_t instance;
	_Atomic uint8_t user;
	_Atomic uint8_t traits;
};

static struct fd_entry fds[REGISTRY_FDS];
static atomic_uint fd_count; /* entries past this are zero */

static pthread_mutex_t growth_lock = PTHREAD_MUTEX_INITIALIZER; /* before any loop's lock */
static struct loop *loops[REGISTRY_LOOPS];
static atomic_uint loop_count;
static _Atomic pid_t process;
static _Atomic enum loopwatch_reason refusal;
static pthread_key_t owner_key;
static bool watches_forks;
static __thread bool locked_for_fork;

static struct fd_entry *entry_to_read(int fd)
{
	return (unsigned int)fd < fd_count ? &fds[fd] : NULL;
}

static struct fd_entry *entry_to_write(int fd)
{
	unsigned int count = fd_count;

	if ((unsigned int)fd >= REGISTRY_FDS)
		return NULL;
	while (count <= (unsigned int)fd &&
	       !atomic_compare_exchange_weak(&fd_count, &count, fd + 1))
		;
	return &fds[fd];
}

struct loop *registry_instance(int epfd)
{
	struct fd_entry *entry = entry_to_read(epfd);
	unsigned int instance = entry ? entry->instance : 0;

	return instance ? loops[instance - 1] : NULL;
}

void registry_set_instance(int epfd, struct loop *loop)
{
	struct fd_entry *entry = entry_to_write(epfd);

	if (!entry)
		return;
	entry->instance = loop ? loop->id + 1 : 0;
	if (loop)
		registry_note_user(epfd, loop);
}

int registry_find_instance(const struct loop *loop, struct fd_range except)
{
	for (unsigned int fd = 0; fd < fd_count; fd++)
		if (fds[fd].instance == loop->id + 1 && (fd < except.first || fd > except.last))
			return fd;
	return -1;
}

void registry_note_user(int fd, const struct loop *loop)
{
	struct fd_entry *entry = entry_to_write(fd);
	uint8_t name = loop->id + 1, user = 0;

	if (entry && entry->user != name &&
	    !atomic_compare_exchange_strong(&entry->user, &user, name))
		entry->user = MANY_USERS;
}

bool registry_has_trait(int fd, enum fd_trait trait)
{
	struct fd_entry *entry = entry_to_read(fd);

	return entry && entry->traits & trait;
}

void registry_add_trait(int fd, enum fd_trait trait)
{
	struct fd_entry *entry = entry_to_write(fd);

	if (entry && !(entry->traits & trait))
		entry->traits |= trait;
}

/* A vfork child shares this memory but not the descriptors. */
static bool may_enter(void)
{
	return loop_count && !loop_locks_held && process == getpid();
}

static void visit_range(unsigned int first, unsigned int end,
			void (*visit)(struct loop *loop, void *arg), void *arg)
{
	int saved_errno = errno;

	for (unsigned int id = first; id < end; id++) {
		loop_lock(loops[id]);
		visit(loops[id], arg);
		loop_unlock(loops[id]);
	}
	errno = saved_errno;
}

void registry_visit(void (*visit)(struct loop *loop, void *arg), void *arg)
{
	if (may_enter())
		visit_range(0, loop_count, visit, arg);
}

bool registry_knows(int fd)
{
	struct fd_entry *entry = entry_to_read(fd);

	return entry && (entry->user || entry->traits);
}

void registry_forget(unsigned int first, unsigned int last,
		     void (*visit)(struct loop *loop, void *range))
{
	struct fd_range range = { first, last };
	struct fd_entry *entry = entry_to_read(first);
	unsigned int user;

	if (!entry || (loop_count && !may_enter()))
		return;
	user = first == last ? entry->user : MANY_USERS;
	if (user == MANY_USERS)
		visit_range(0, loop_count, visit, &range);
	else if (user)
		visit_range(user - 1, user, visit, &range);
	for (unsigned int fd = first; fd <= last && fd < fd_count; fd++) {
		atomic_store_explicit(&fds[fd].instance, 0, memory_order_relaxed);
		atomic_store_explicit(&fds[fd].user, 0, memory_order_relaxed);
		atomic_store_explicit(&fds[fd].traits, 0, memory_order_relaxed);
	}
}

static void refuse(struct loop *loop, void *arg)
{
	loop_refuse(loop, refusal);
}

void registry_refuse_all(enum loopwatch_reason reason)
{
	enum loopwatch_reason none = LOOPWATCH_REASON_NONE;

	if (atomic_compare_exchange_strong(&refusal, &none, reason))
		registry_visit(refuse, NULL);
}

enum loopwatch_reason registry_refusal(void)
{
	return refusal;
}

static void disown_if_mine(struct loop *loop, void *arg)
{
	if (loop_is_mine(loop))
		loop_disown(loop);
}

/* Spares must not keep a process alive whose own threads have all ended. */
static void owner_ends(void *unused)
{
	registry_visit(disown_if_mine, NULL);
}

static void process_exits(void)
{
	registry_refuse_all(LOOPWATCH_REASON_EXITING);
}

/* Registered this late, it runs before the handlers with which the program tears itself down. */
static void watch_for_exit(void)
{
	atexit(process_exits);
}

void registry_note_owner(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_for_exit);
	pthread_setspecific(owner_key, &owner_key);
}

static void before_fork(void)
{
	locked_for_fork = !loop_locks_held;
	if (!locked_for_fork)
		return;
	pthread_mutex_lock(&growth_lock);
	for (unsigned int id = 0; id < loop_count; id++)
		loop_lock(loops[id]);
}

static void after_fork(void)
{
	if (!locked_for_fork)
		return;
	for (unsigned int id = 0; id < loop_count; id++)
		loop_unlock(loops[id]);
	pthread_mutex_unlock(&growth_lock);
}

static void after_fork_in_child(void)
{
	if (!locked_for_fork)
		return;
	if (process)
		process = getpid();
	for (unsigned int id = 0; id < loop_count; id++)
		loop_after_fork(loops[id]);
	after_fork();
}

static void install_fork_handlers(void)
{
	watches_forks = !pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/*
 * At load, so that the program's own handlers take their locks before the loops are locked. Another
 * thread may hold one of those while it calls close() or epoll_ctl().
 */
__attribute__((constructor)) void registry_watch_forks(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, install_fork_handlers);
}

static bool set_up_process(void)
{
	if (!process && watches_forks && !pthread_key_create(&owner_key, owner_ends))
		process = getpid();
	return process;
}

static bool add_loop(void)
{
	struct loop *loop = loop_count < REGISTRY_LOOPS ? calloc(1, sizeof(*loop)) : NULL;

	if (!loop)
		return false;
	pthread_mutex_init(&loop->lock, NULL);
	pthread_cond_init(&loop->changed, NULL);
	TAILQ_INIT(&loop->queue);
	TAILQ_INIT(&loop->masked);
	TAILQ_INIT(&loop->behind);
	loop->id = loop_count;
	loop->epfd = loop->bell = -1;
	for (unsigned int i = 0; i < LOOPWATCH_BLOCK_THREADS; i++) {
		loop->workers[i].loop = loop;
		loop->workers[i].index = i;
	}
	loops[loop->id] = loop;
	loop_count++;
	return true;
}

struct loop *registry_lock_free_loop(void)
{
	struct loop *found = NULL;

	registry_watch_forks();
	pthread_mutex_lock(&growth_lock);
	for (unsigned int id = 0; !found && set_up_process() && (id < loop_count || add_loop());
	     id++) {
		loop_lock(loops[id]);
		if (!loops[id]->adapter && !loops[id]->threads)
			found = loops[id];
		else
			loop_unlock(loops[id]);
	}
	pthread_mutex_unlock(&growth_lock);
	return found;
}
