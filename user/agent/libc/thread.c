/*
 * What a thread can change for itself alone, and a spare must follow: its signal mask and its
 * privileges. libc's own set*id() calls reach every thread, and need no help.
 */
#include <linux/capability.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

#include "../core/real.h"
#include "../core/registry.h"
#include "../core/spare.h"
#include "hooks.h"

int capset(cap_user_header_t header, const struct __user_cap_data_struct *data);

int pthread_sigmask(int how, const sigset_t *restrict mask, sigset_t *restrict old)
{
	loop_signal_mask_changes += mask != NULL;
	return LIBC(pthread_sigmask)(how, mask, old);
}

int sigprocmask(int how, const sigset_t *restrict mask, sigset_t *restrict old)
{
	loop_signal_mask_changes += mask != NULL;
	return LIBC(sigprocmask)(how, mask, old);
}

/* The owner starts a new spare at its next wait, which inherits what it has by then. */
static void confine(struct loop *loop, void *arg)
{
	if (spare_self && spare_self->loop == loop) {
		loop_refuse(loop, LOOPWATCH_REASON_SPARE_CONFINED);
	} else if (loop_is_mine(loop)) {
		spare_retire_all(loop);
		loop->block->obstacle = LOOPWATCH_REASON_CONFINED;
	}
}

static void before_confinement(void)
{
	registry_visit(confine, NULL);
}

int capset(cap_user_header_t header, const struct __user_cap_data_struct *data)
{
	before_confinement();
	return LIBC(capset)(header, data);
}

int setfsuid(uid_t uid)
{
	before_confinement();
	return LIBC(setfsuid)(uid);
}

int setfsgid(gid_t gid)
{
	before_confinement();
	return LIBC(setfsgid)(gid);
}

int setns(int fd, int type)
{
	before_confinement();
	return LIBC(setns)(fd, type);
}

int unshare(int flags)
{
	before_confinement();
	return LIBC(unshare)(flags);
}

static bool option_confines(int option, unsigned long argument)
{
	return option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS ||
	       option == PR_CAPBSET_DROP || option == PR_SET_SECUREBITS ||
	       (option == PR_CAP_AMBIENT && argument != PR_CAP_AMBIENT_IS_SET);
}

int prctl(int option, ...)
{
	va_list list;
	long a[4];

	va_start(list, option);
	for (int i = 0; i < 4; i++)
		a[i] = va_arg(list, long);
	va_end(list);
	if (option_confines(option, a[0]))
		before_confinement();
	return LIBC(prctl)(option, a[0], a[1], a[2], a[3]);
}

static bool call_confines(long number, const long *arguments)
{
	switch (number) {
	case SYS_prctl:
		return option_confines(arguments[0], arguments[1]);
	case SYS_capset:
	case SYS_landlock_restrict_self:
	case SYS_seccomp:
	case SYS_setfsgid:
	case SYS_setfsuid:
	case SYS_setgid:
	case SYS_setgroups:
	case SYS_setns:
	case SYS_setregid:
	case SYS_setresgid:
	case SYS_setresuid:
	case SYS_setreuid:
	case SYS_setuid:
	case SYS_unshare:
		return true;
	default:
		return false;
	}
}

/* Like libc's own, this reads six arguments however many were passed. */
__attribute__((no_sanitize("address"))) long syscall(long number, ...)
{
	va_list list;
	long a[6];

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_close_range)
		return close_range(a[0], a[1], a[2]);
	if (number == SYS_close)
		hook_closing(a[0]);
	else if (call_confines(number, a))
		before_confinement();
	return LIBC(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
