/* The hooked system calls: the wait that each is, or PROBE_NO_WAIT if it makes an instance. */
#pragma once

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define FOR_EACH_LEGACY_CALL(X)    \
	X(epoll_wait, PROBE_EPOLL) \
	X(poll, PROBE_POLL)        \
	X(select, PROBE_SELECT)    \
	X(epoll_create, PROBE_NO_WAIT)
#else
#define FOR_EACH_LEGACY_CALL(X)
#endif

#define FOR_EACH_CALL(X)                  \
	FOR_EACH_LEGACY_CALL(X)           \
	X(epoll_pwait, PROBE_EPOLL)       \
	X(epoll_pwait2, PROBE_EPOLL)      \
	X(ppoll, PROBE_POLL)              \
	X(pselect6, PROBE_SELECT)         \
	X(io_uring_enter, PROBE_IO_URING) \
	X(epoll_create1, PROBE_NO_WAIT)   \
	X(io_uring_setup, PROBE_NO_WAIT)
