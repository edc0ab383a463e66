/*
 * Lets loopwatch keep an epoll loop's other clients served while one handler is stalled.
 *
 * There is nothing to link. Each call returns 0 or a negative errno value, which is -ENOSYS unless
 * the agent, libloopwatch.so, is preloaded. docs/shedding.md says what a program promises.
 */
#ifndef LOOPWATCH_H
#define LOOPWATCH_H

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void loopwatch_handler(const struct epoll_event *event, void *arg);

#ifndef LOOPWATCH_AGENT

/* ISO C has no conversion from dlsym's result to a function pointer, hence the copy. */
static inline int loopwatch_find_(const char *name, void *function)
{
	void *symbol = dlsym(NULL, name);

	memcpy(function, &symbol, sizeof(symbol));
	return symbol != NULL;
}

/*
 * While the loop on epfd is stalled, spare threads may pass its other events to handler.
 * The program's own epoll_wait loop stays as it is. Call it before adding descriptors, and close
 * epfd before freeing what handlers use: that waits for them.
 *
 * Fails with -EBUSY if epfd has been added to or duplicated, -EEXIST if it was already called for
 * epfd, and -EBADF or -EINVAL if epfd is no epoll instance.
 */
static inline int loopwatch_allow_shedding(int epfd, loopwatch_handler *handler, void *arg)
{
	int (*call)(int, loopwatch_handler *, void *);

	if (!loopwatch_find_("loopwatch_allow_shedding", &call))
		return -ENOSYS;
	return call(epfd, handler, arg);
}

/*
 * Descriptors of epfd given the same name are one task tree: never handled at the same time.
 *
 * Fails with -ENOENT if shedding was not allowed for epfd, and -EBADF if fd is not open. -EBUSY
 * means that handlers of both trees are running now: they are joined, and shedding stops.
 */
static inline int loopwatch_group(int epfd, int fd, const char *name)
{
	int (*call)(int, int, const char *);

	if (!loopwatch_find_("loopwatch_group", &call))
		return -ENOSYS;
	return call(epfd, fd, name);
}

#endif

#ifdef __cplusplus
}
#endif

#endif
