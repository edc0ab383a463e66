#include "stack/python/thread.h"

#include <linux/futex.h>
#include <pthread.h>

/* Bounds the search, which takes one read for each interpreter and thread. */
#define STATES_MAX 4096

/*
 * DESCRIPTOR_SPAN: the thread pointer is a pthread_t on x86-64, and just past the structure that
 * one points to on arm64. GLIBC_TID: where glibc has the thread's ID in that structure.
 * FUTEX_ADDRESS and FUTEX_OPERATION: the registers with a system call's first two arguments.
 */
#if defined(__x86_64__)
#define DESCRIPTOR_SPAN 1
#define GLIBC_TID 0x2d0
#define FUTEX_ADDRESS 5
#define FUTEX_OPERATION 4
#else
#define DESCRIPTOR_SPAN 4096
#define GLIBC_TID 0xd0
#define FUTEX_ADDRESS 0
#define FUTEX_OPERATION 1
#endif

/* The GIL ends with two condition variables and their mutexes. */
#define GIL_WAITS_SIZE (2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)))

static bool is_thread(const struct capture *capture, uint64_t id)
{
	return id && capture->tls - id < DESCRIPTOR_SPAN;
}

static bool search_interpreter(const struct python *python, const struct capture *capture,
			       struct python_thread *thread, unsigned int *visited)
{
	const struct python_layout *at = &python->at;
	size_t size = MAX(at->thread_id, at->thread_next) + sizeof(uint64_t);
	uint8_t copy[PYTHON_HEAD_MAX];

	thread->state = python_pointer(python, thread->interpreter + at->interp_threads);
	while (thread->state && ++*visited < STATES_MAX &&
	       !space_read(python->space, thread->state, copy, size)) {
		thread->id = pointer_at(copy, at->thread_id);
		if (is_thread(capture, thread->id))
			return true;
		thread->state = pointer_at(copy, at->thread_next);
	}
	return false;
}

bool python_thread_find(const struct python *python, const struct capture *capture,
			struct python_thread *thread)
{
	const struct python_layout *at = &python->at;
	unsigned int visited = 0;

	thread->interpreter = python_pointer(python, python->runtime + at->runtime_interpreters);
	while (thread->interpreter && ++visited < STATES_MAX) {
		if (search_interpreter(python, capture, thread, &visited))
			return true;
		thread->interpreter = python_pointer(python, thread->interpreter + at->interp_next);
	}
	return false;
}

bool python_thread_is_current(const struct python *python, const struct capture *capture,
			      const struct python_thread *thread)
{
	return is_thread(capture, python_pointer(python, thread->state + python->at.thread_id));
}

/*
 * CPython records the ID only from 3.11, and at first did not correct it after a fork. glibc's is
 * always right, and the waiting thread's own shows whether the C library is glibc.
 */
static pid_t holder_tid(const struct python *python, const struct python_thread *waiter,
			const struct capture *capture, uint64_t holder)
{
	const struct python_layout *at = &python->at;

	if ((pid_t)python_number(python, waiter->id + GLIBC_TID) == capture->own_tid)
		return python_number(python,
				     python_pointer(python, holder + at->thread_id) + GLIBC_TID);
	return at->thread_tid ? python_number(python, holder + at->thread_tid) : 0;
}

static uint64_t find_gil(const struct python *python, const struct python_thread *thread)
{
	const struct python_layout *at = &python->at;

	if (at->runtime_gil)
		return python->runtime + at->runtime_gil;
	return python_pointer(python, thread->interpreter + at->interp_gil);
}

/* The thread state that holds the GIL, or 0. */
static uint64_t gil_holder(const struct python *python, uint64_t gil)
{
	const struct python_layout *at = &python->at;
	uint8_t copy[PYTHON_HEAD_MAX];

	if (space_read(python->space, gil, copy, at->gil_waits) || !number_at(copy, at->gil_locked))
		return 0;
	return pointer_at(copy, at->gil_holder);
}

/* Whatever its function is called, a thread that waits for the GIL is in a futex inside it. */
static bool awaits_gil(const struct python *python, const struct capture *capture, uint64_t gil)
{
	return gil && capture->in_kernel &&
	       capture->regs[FUTEX_ADDRESS] - (gil + python->at.gil_waits) < GIL_WAITS_SIZE &&
	       (capture->regs[FUTEX_OPERATION] & FUTEX_CMD_MASK) != FUTEX_WAKE;
}

void python_thread_observe(const struct python *python, const struct python_thread *thread,
			   struct capture *capture, struct python_sample *sample)
{
	uint64_t collector = thread->interpreter + python->at.interp_gc;
	uint64_t gil = capture->in_kernel ? find_gil(python, thread) : 0;
	uint64_t holder;
	pid_t tid;

	if (!awaits_gil(python, capture, gil)) {
		if (python_number(python, collector + python->at.gc_collecting))
			sample->collector = collector;
		return;
	}
	holder = gil_holder(python, gil);
	sample->awaits_gil = true;
	tid = holder && holder != thread->state ? holder_tid(python, thread, capture, holder) : 0;
	capture->lock_holder = tid > 0 && tid != capture->own_tid ? tid : 0;
}
