/*
 * libc makes a set*id() call on every thread, and aborts if it succeeds on one and fails on
 * another. That can happen while a spare is stalled with privileges that the loop's thread has
 * since changed. Waiting for the spare is no cure, since it may be stalled on a lock that the
 * caller holds.
 */
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "../core/real.h"
#include "../core/registry.h"
#include "../core/spare.h"
#include "../core/worker.h"
#include "hooks.h"

#define LEFT_TO_LIBC 1

struct census {
	int capability; /* that lets the call do anything */
	unsigned int spares;
	bool has_retired; /* only such a spare can differ from its loop's thread */
	bool has_incapable;
};

/* Some thread was left with other ids than the rest. */
static atomic_bool ids_differ;

/* A `tid` of 0 is this thread. */
static bool is_capable(pid_t tid, int capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, tid };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	raw_syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static void count_workers(struct loop *loop, void *arg)
{
	struct census *census = arg;

	for (unsigned int i = 1; i < LOOPWATCH_BLOCK_THREADS; i++) {
		struct worker *spare = &loop->workers[i];

		if (!spare_exists(spare))
			continue;
		census->spares++;
		if (!worker_is_retired(spare))
			continue;
		census->has_retired = true;
		census->has_incapable |= !is_capable(spare->tid, census->capability);
		if (spare == spare_self && loop_owner(loop)->present)
			census->has_incapable |=
				!is_capable(worker_slot(loop_owner(loop))->tid, census->capability);
	}
}

static struct census take_census(int capability)
{
	struct census census = { .capability = capability };

	registry_visit(count_workers, &census);
	return census;
}

/* Whether what succeeds on this thread may fail on another worker. */
static bool may_fail_elsewhere(struct census census)
{
	return census.has_incapable && (ids_differ || is_capable(0, census.capability));
}

/* That directory has a link for each thread, and two more. 0 without /proc. */
static unsigned int count_threads(void)
{
	struct stat tasks;

	return stat("/proc/self/task", &tasks) ? 0 : tasks.st_nlink - 2;
}

/* Returns LEFT_TO_LIBC if every thread will agree, and otherwise the call's result. */
static int change_ids(int capability, long number, long a, long b, long c)
{
	struct census census = take_census(capability);
	unsigned int threads = 0;

	if (!census.has_retired)
		return LEFT_TO_LIBC;
	if (may_fail_elsewhere(census)) {
		hook_confining();
		threads = count_threads();
		census = take_census(capability);
	}
	/* A failure need go no further, and each of these calls can be made twice. */
	if (!may_fail_elsewhere(census))
		return raw_syscall(number, a, b, c) ? -1 : LEFT_TO_LIBC;
	/* Only libc can reach the program's other threads, and none may be left out. */
	if (spare_self || threads != census.spares + 1) {
		errno = EAGAIN;
		return -1;
	}
	ids_differ = true;
	return raw_syscall(number, a, b, c);
}

#define CHANGE_IDS(libc_call, ...)                           \
	({                                                   \
		int result = change_ids(__VA_ARGS__);        \
		result == LEFT_TO_LIBC ? libc_call : result; \
	})

int setuid(uid_t uid)
{
	return CHANGE_IDS(LIBC(setuid)(uid), CAP_SETUID, SYS_setuid, uid, 0, 0);
}

int setgid(gid_t gid)
{
	return CHANGE_IDS(LIBC(setgid)(gid), CAP_SETGID, SYS_setgid, gid, 0, 0);
}

int seteuid(uid_t uid)
{
	return CHANGE_IDS(LIBC(seteuid)(uid), CAP_SETUID, SYS_setresuid, -1, uid, -1);
}

int setegid(gid_t gid)
{
	return CHANGE_IDS(LIBC(setegid)(gid), CAP_SETGID, SYS_setresgid, -1, gid, -1);
}

int setreuid(uid_t real, uid_t effective)
{
	return CHANGE_IDS(LIBC(setreuid)(real, effective), CAP_SETUID, SYS_setreuid, real,
			  effective, 0);
}

int setregid(gid_t real, gid_t effective)
{
	return CHANGE_IDS(LIBC(setregid)(real, effective), CAP_SETGID, SYS_setregid, real,
			  effective, 0);
}

int setresuid(uid_t real, uid_t effective, uid_t saved)
{
	return CHANGE_IDS(LIBC(setresuid)(real, effective, saved), CAP_SETUID, SYS_setresuid, real,
			  effective, saved);
}

int setresgid(gid_t real, gid_t effective, gid_t saved)
{
	return CHANGE_IDS(LIBC(setresgid)(real, effective, saved), CAP_SETGID, SYS_setresgid, real,
			  effective, saved);
}

int setgroups(size_t count, const gid_t *groups)
{
	return CHANGE_IDS(LIBC(setgroups)(count, groups), CAP_SETGID, SYS_setgroups, count,
			  (long)groups, 0);
}

/* libc's own calls setgroups() where the agent cannot see it. */
int initgroups(const char *user, gid_t group)
{
	int count = NGROUPS_MAX, result;
	gid_t *groups;

	if (!take_census(CAP_SETGID).has_retired)
		return LIBC(initgroups)(user, group);
	groups = calloc(count, sizeof(*groups));
	if (!groups)
		return -1;
	result = setgroups(getgrouplist(user, group, groups, &count) < 0 ? NGROUPS_MAX : count,
			   groups);
	free(groups);
	return result;
}
