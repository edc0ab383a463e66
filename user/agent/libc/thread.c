/*
 * What a thread can change for itself alone, and a spare must follow: its signal mask and its
 * privileges. libc's own set*id() calls reach every thread, and are in ids.c.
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

/*
 * The owner starts a new spare at its next wait, which inherits what it has by then. The old ones
 * should be gone first, even a closed loop's: some of these calls fail if there is another thread.
 */
static void confine(struct loop *loop, void *arg)
{
	if (spare_self && spare_self->loop == loop) {
		loop_refuse(loop, LOOPWATCH_REASON_SPARE_CONFINED);
	} else if (loop_is_mine(loop)) {
		spare_retire_all(loop);
		loop->block->obstacle = LOOPWATCH_REASON_CONFINED;
	}
	spare_await_retired(loop);
}

void hook_confining(void)
{
	registry_visit(confine, NULL);
}

int capset(cap_user_header_t header, const struct __user_cap_data_struct *data)
{
	hook_confining();
	return LIBC(capset)(header, data);
}

int setfsuid(uid_t uid)
{
	hook_confining();
	return LIBC(setfsuid)(uid);
}

int setfsgid(gid_t gid)
{
	hook_confining();
	return LIBC(setfsgid)(gid);
}

int setns(int fd, int type)
{
	hook_confining();
	return LIBC(setns)(fd, type);
}

int unshare(int flags)
{
	hook_confining();
	return LIBC(unshare)(flags);
}

bool hook_option_confines(int option, unsigned long argument)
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
	if (hook_option_confines(option, a[0]))
		hook_confining();
	return LIBC(prctl)(option, a[0], a[1], a[2], a[3]);
}
