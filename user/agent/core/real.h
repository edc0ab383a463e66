/* The functions that the agent stands in front of. */
#pragma once

#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* clang-format off */
#define LIBC_FUNCTIONS(X) \
	X(epoll_create) X(epoll_create1) X(epoll_ctl) X(epoll_pwait) X(epoll_pwait2) X(epoll_wait) \
	X(accept) X(accept4) X(listen) \
	X(close) X(close_range) X(closefrom) X(fclose) X(pclose) \
	X(dup) X(dup2) X(dup3) X(fcntl) \
	X(pthread_sigmask) X(sigprocmask) \
	X(capset) X(prctl) X(setfsgid) X(setfsuid) X(setns) X(syscall) X(unshare) \
	X(initgroups) X(setegid) X(seteuid) X(setgid) X(setgroups) X(setregid) X(setresgid) \
	X(setresuid) X(setreuid) X(setuid)
/* clang-format on */

#define DECLARE_REAL(name) extern void *_Atomic real_##name __attribute__((visibility("hidden")));
LIBC_FUNCTIONS(DECLARE_REAL)

/* NULL if no other library has it. Keeps errno. */
void *real_find(const char *name);
/* The same, but what is missing fails with ENOSYS. */
void *real_resolve(void *_Atomic *cache, const char *name) __attribute__((cold));

static inline void *real_get(void *_Atomic *cache, const char *name)
{
	void *function = atomic_load_explicit(cache, memory_order_relaxed);

	return function ? function : real_resolve(cache, name);
}

#define LIBC(name) ((typeof(&(name)))real_get(&real_##name, #name))

/* A function of any other library, which may be loaded late or never. */
#define REAL(name)                                        \
	({                                                \
		static void *_Atomic cache;               \
		(typeof(&(name)))real_get(&cache, #name); \
	})

/* Unlike libc's wrappers this is no cancellation point, so it is safe under a lock. */
#define raw_syscall(...) LIBC(syscall)(__VA_ARGS__)
