#include "stack/mapped.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_MAPPINGS 2 /* a debug file and its supplement */
#define PROTECTION (PROT_READ | PROT_WRITE) /* libelf edits section headers in place */

static _Thread_local struct mapping {
	char *volatile start;
	volatile size_t size;
} mappings[MAX_MAPPINGS];

static struct sigaction previous_action;
static size_t page_size;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	for (struct mapping *m = mappings; m < mappings + MAX_MAPPINGS; m++) {
		size_t offset = ((uintptr_t)info->si_addr - (uintptr_t)m->start) & -page_size;

		if (m->start && offset < m->size &&
		    mmap(m->start + offset, m->size - offset, PROTECTION,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1,
			 0) != MAP_FAILED)
			return;
	}
	sigaction(SIGBUS, &previous_action, NULL);
	raise(SIGBUS);
}

static void catch_bus_errors(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO }, current;
	sigset_t bus;

	/* A screen that restores the terminal on a crash may have taken the signal meanwhile. */
	pthread_mutex_lock(&lock);
	if (!sigaction(SIGBUS, NULL, &current) && current.sa_sigaction != on_bus_error) {
		page_size = sysconf(_SC_PAGESIZE);
		previous_action = current;
		sigaction(SIGBUS, &action, NULL);
	}
	pthread_mutex_unlock(&lock);

	sigemptyset(&bus);
	sigaddset(&bus, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
}

static struct mapping *find(const void *start)
{
	for (struct mapping *m = mappings; m < mappings + MAX_MAPPINGS; m++)
		if (m->start == start)
			return m;
	return NULL;
}

void *mapped_open(int fd, size_t size)
{
	struct mapping *slot = find(NULL);
	void *start;

	if (!slot)
		return NULL;
	start = mmap(NULL, size, PROTECTION, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
	if (start == MAP_FAILED)
		return NULL;
	catch_bus_errors();
	slot->size = size;
	slot->start = start;
	return start;
}

void mapped_evict(void *start)
{
	madvise(start, find(start)->size, MADV_DONTNEED);
}

void mapped_close(void *start)
{
	struct mapping *slot = find(start);

	slot->start = NULL;
	munmap(start, slot->size);
}
