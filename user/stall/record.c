#include "stall/record.h"

const char *const lang_names[LANG_COUNT] = { "native", "kernel", "python", "js" };

const char *const wait_kind_names[WAIT_KIND_COUNT] = { "epoll", "poll", "select", "io_uring" };

const char *const cause_names[CAUSE_COUNT] = {
	[CAUSE_UNKNOWN] = "unknown",
	[CAUSE_CPU] = "cpu",
	[CAUSE_GC] = "gc",
	[CAUSE_SLEEP] = "sleep",
	[CAUSE_FILE] = "file",
	[CAUSE_NETWORK] = "network",
	[CAUSE_DNS] = "dns",
	[CAUSE_PIPE] = "pipe",
	[CAUSE_CHILD] = "child",
	[CAUSE_LOCK] = "lock",
	[CAUSE_FAULT] = "fault",
	[CAUSE_KERNEL] = "kernel",
	[CAUSE_RUNQUEUE] = "runqueue",
	[CAUSE_THROTTLED] = "throttled",
	[CAUSE_STOPPED] = "stopped",
	[CAUSE_SPIN] = "spin",
};

const char *const stall_state_names[STALL_STATE_COUNT] = { "open", "ended", "unfinished" };

const char *const loss_names[LOSS_COUNT] = {
	"stalls", "samples", "threads", "processes", "output",
};

static void add_times(struct activity_counts *sum, const struct activity_counts *part,
		      uint64_t factor)
{
	sum->iterations += factor * part->iterations;
	sum->busy_ns += factor * part->busy_ns;
	sum->off_cpu_ns += factor * part->off_cpu_ns;
	sum->throttled_ns += factor * part->throttled_ns;
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		sum->histogram[i] += factor * part->histogram[i];
}

void activity_counts_add(struct activity_counts *sum, const struct activity_counts *part)
{
	add_times(sum, part, 1);
}

void activity_counts_subtract(struct activity_counts *rest, const struct activity_counts *part)
{
	add_times(rest, part, -1);
}

uint64_t activity_counts_quantile_ns(const struct activity_counts *counts, double share)
{
	double rank = 0;

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		rank += share * (double)counts->histogram[i];

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		double count = (double)counts->histogram[i];
		uint64_t width_ns = histogram_start_ns(i + 1) - histogram_start_ns(i);

		if (count > 0 && rank <= count)
			return histogram_start_ns(i) + (uint64_t)(rank / count * (double)width_ns);
		rank -= count;
	}
	return 0;
}
