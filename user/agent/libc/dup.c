/* A duplicate of a declared instance holds the same tokens, so it is another number for its loop.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

#include "../core/real.h"
#include "../core/registry.h"
#include "hooks.h"

struct duplication {
	int old, new;
};

static void add_number(struct loop *loop, void *arg)
{
	const struct duplication *duplication = arg;

	if (registry_instance(duplication->old) == loop && loop->adapter->program_owns_epoll)
		registry_set_instance(duplication->new, loop);
}

static int duplicated(int old, int new)
{
	if (new < 0 || new == old)
		return new;
	if (registry_instance(old)) {
		registry_visit(add_number, &(struct duplication){ old, new });
	} else {
		registry_add_trait(old, FD_IN_USE);
		registry_add_trait(new, FD_IN_USE);
	}
	return new;
}

int dup(int old)
{
	return duplicated(old, LIBC(dup)(old));
}

/* A duplication that is going to fail closes nothing. */
static void before_replacing(int old, int new)
{
	int saved_errno = errno;

	if (old != new &&registry_knows(new) && LIBC(fcntl)(old, F_GETFD) >= 0)
		hook_closing(new);
	errno = saved_errno;
}

int dup2(int old, int new)
{
	before_replacing(old, new);
	return duplicated(old, LIBC(dup2)(old, new));
}

int dup3(int old, int new, int flags)
{
	if (!(flags & ~O_CLOEXEC))
		before_replacing(old, new);
	return duplicated(old, LIBC(dup3)(old, new, flags));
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
