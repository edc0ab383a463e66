/* A duplicate of a declared instance holds the same tokens, so it names the same loop. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

#include "../core/real.h"
#include "../core/registry.h"
#include "hooks.h"

struct duplication {
	int from, to;
};

static void add_number(struct loop *loop, void *arg)
{
	const struct duplication *duplication = arg;

	if (registry_instance(duplication->from) == loop && loop->adapter->program_owns_epoll)
		registry_set_instance(duplication->to, loop);
}

static int duplicated(int from, int to)
{
	if (to < 0 || to == from)
		return to;
	if (registry_instance(from)) {
		registry_visit(add_number, &(struct duplication){ from, to });
	} else {
		registry_add_trait(from, FD_IN_USE);
		registry_add_trait(to, FD_IN_USE);
	}
	return to;
}

int dup(int from)
{
	return duplicated(from, LIBC(dup)(from));
}

/* A duplication that is going to fail closes nothing. */
static void before_replacing(int from, int to)
{
	int saved_errno = errno;

	if (from != to && registry_knows(to) && LIBC(fcntl)(from, F_GETFD) >= 0)
		hook_closing(to);
	errno = saved_errno;
}

int dup2(int from, int to)
{
	before_replacing(from, to);
	return duplicated(from, LIBC(dup2)(from, to));
}

int dup3(int from, int to, int flags)
{
	if (!(flags & ~O_CLOEXEC))
		before_replacing(from, to);
	return duplicated(from, LIBC(dup3)(from, to, flags));
}

bool hook_command_duplicates(int command)
{
	return command == F_DUPFD || command == F_DUPFD_CLOEXEC;
}

int fcntl(int fd, int command, ...)
{
	va_list list;
	long argument;

	va_start(list, command);
	argument = va_arg(list, long);
	va_end(list);
	if (hook_command_duplicates(command))
		return duplicated(fd, LIBC(fcntl)(fd, command, argument));
	return LIBC(fcntl)(fd, command, argument);
}

/* They are one function on 64-bit systems. */
int fcntl64(int fd, int command, ...) __attribute__((alias("fcntl")));
