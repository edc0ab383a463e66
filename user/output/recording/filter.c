#include "output/recording/filter.h"

#include <string.h>

#include "base/procfs.h"

bool filter_by_time(const struct filter *filter)
{
	return filter->since_ns || filter->until_ns;
}

bool filter_by_process(const struct filter *filter)
{
	return filter->pids || filter->comms;
}

bool filter_by_anything(const struct filter *filter)
{
	return filter_by_time(filter) || filter_by_process(filter) || filter->min_duration_ns ||
	       filter->causes;
}

bool filter_keeps_period(const struct filter *filter, uint64_t from_ns, uint64_t to_ns)
{
	return to_ns >= filter->since_ns && (!filter->until_ns || from_ns < filter->until_ns);
}

bool filter_keeps_process(const struct filter *filter, pid_t pid, const char *comm)
{
	for (unsigned int i = 0; filter->pids && i < filter->pids->len; i++)
		if (g_array_index(filter->pids, pid_t, i) == pid)
			return true;
	for (unsigned int i = 0; filter->comms && comm && i < filter->comms->len; i++)
		if (!strncmp(filter->comms->pdata[i], comm, PROCFS_COMM_MAX))
			return true;
	return !filter_by_process(filter);
}

bool filter_keeps_stall(const struct filter *filter, const struct stall *stall)
{
	/* An open stall may yet end with another cause, and would then seem never to end. */
	if (filter->causes &&
	    (stall->state == STALL_OPEN || !(filter->causes & 1U << stall->cause)))
		return false;
	return stall->duration_ns >= filter->min_duration_ns &&
	       filter_keeps_period(filter, stall->time_ns, stall->time_ns + stall->duration_ns) &&
	       filter_keeps_process(filter, stall->pid, stall->comm);
}
