#include "base/priority.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

bool priority_raise(enum priority priority)
{
	struct sched_param param = { .sched_priority = priority };

	if (!sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &param))
		return true;
	setpriority(PRIO_PROCESS, gettid(), -10 * (int)priority);
	prctl(PR_SET_TIMERSLACK, 1);
	return false;
}
