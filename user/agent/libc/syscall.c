/* Programs use syscall() for what libc has no function for, or had none when they were written. */
#include <fcntl.h>
#include <stdarg.h>
#include <sys/epoll.h>

#include "../core/real.h"
#include "../core/registry.h"
#include "hooks.h"

static bool call_confines(long number, const long *arguments)
{
	switch (number) {
	case SYS_prctl:
		return hook_option_confines(arguments[0], arguments[1]);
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

/* A loop's instance holds tokens, which must not reach the program. */
static bool is_on_loop(long number, int epfd)
{
#ifdef SYS_epoll_wait
	if (number == SYS_epoll_wait)
		return registry_instance(epfd);
#endif
	return (number == SYS_epoll_ctl || number == SYS_epoll_pwait ||
		number == SYS_epoll_pwait2) &&
	       registry_instance(epfd);
}

static long call_on_loop(long number, const long *a)
{
	if (number == SYS_epoll_ctl)
		return epoll_ctl(a[0], a[1], a[2], (void *)a[3]);
	if (number == SYS_epoll_pwait)
		return epoll_pwait(a[0], (void *)a[1], a[2], a[3], (void *)a[4]);
	if (number == SYS_epoll_pwait2)
		return epoll_pwait2(a[0], (void *)a[1], a[2], (void *)a[3], (void *)a[4]);
	return epoll_wait(a[0], (void *)a[1], a[2], a[3]);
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
	if (is_on_loop(number, a[0]))
		return call_on_loop(number, a);
	if (number == SYS_close_range)
		return close_range(a[0], a[1], a[2]);
	if (number == SYS_dup)
		return dup(a[0]);
#ifdef SYS_dup2
	if (number == SYS_dup2)
		return dup2(a[0], a[1]);
#endif
	if (number == SYS_dup3)
		return dup3(a[0], a[1], a[2]);
	if (number == SYS_fcntl && hook_command_duplicates(a[1]))
		return fcntl(a[0], a[1], a[2]);
	if (number == SYS_close)
		hook_closing(a[0]);
	else if (call_confines(number, a))
		hook_confining();
	return LIBC(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
