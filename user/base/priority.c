#include "base/priority.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

bool priority_raise(enum priority priority)
{
	struct sched_param param = { .sched_priority = priority };

	if (priority != PRIORITY_ANALYST &&
	    !sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &param))
		return true;
	/* Threads that it starts, to read symbols for one, compete with servers on equal terms. */
	sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){});
	setpriority(PRIO_PROCESS, gettid(), -10 - 5 * (int)priority);
	prctl(PR_SET_TIMERSLACK, 1);
	return false;
}

void lock_init(pthread_mutex_t *lock)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(lock, &attributes);
	pthread_mutexattr_destroy(&attributes);
}
