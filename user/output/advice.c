#include "output/advice.h"

static const char *const by_cause[CAUSE_COUNT] = {
	[CAUSE_UNKNOWN] = "Too little was seen to name a cause. A lower threshold samples sooner.",
	[CAUSE_CPU] = "Move this work to a worker, or cut it into slices that yield to the loop.",
	[CAUSE_GC] = "Keep fewer objects alive or tune the collector. More threads will not help.",
	[CAUSE_SLEEP] = "Use one of the loop's timers instead of sleeping.",
	[CAUSE_FILE] = "Do file I/O on a thread pool or through io_uring, or cache the file.",
	[CAUSE_NETWORK] = "Use a non-blocking client, or make this call on a worker thread.",
	[CAUSE_DNS] = "Use an asynchronous resolver, or look names up on a worker thread.",
	[CAUSE_PIPE] = "Make the pipe non-blocking and buffer, or speed up its other end.",
	[CAUSE_CHILD] = "Start the child asynchronously, and let the loop see it exit.",
	[CAUSE_LOCK] = "Hold the lock for less time. More threads will not help: they queue too.",
	[CAUSE_FAULT] = "Touch or lock this memory beforehand, and check for swapping.",
	[CAUSE_KERNEL] = "Make this system call on a worker thread, or give it less to do.",
	[CAUSE_RUNQUEUE] = "Free a CPU or raise the server's priority. More threads will not help.",
	[CAUSE_THROTTLED] = "Raise the cgroup's CPU quota. More threads will not help.",
	[CAUSE_STOPPED] = "Find the signal, debugger or freezer. More threads will not help.",
	[CAUSE_SPIN] = "Handle this descriptor, or stop watching it while it cannot be handled.",
};

static const struct {
	const char *detail;
	const char *advice;
} by_detail[] = {
	{ "regex", "Rewrite the pattern so that it cannot backtrack, or limit its input." },
	{ "json", "Limit the document's size, or stream it, or handle it in a worker." },
	{ "gil", "Move the GIL holder's work to a process. More threads will not help." },
	{ "fork", "Use posix_spawn, or fork from a small helper. More threads will not help." },
	{ "fsync", "Sync on a worker thread, and let one sync cover many writes." },
};

const char *advice_for(const struct stall *stall)
{
	for (size_t i = 0; i < G_N_ELEMENTS(by_detail); i++)
		if (!g_strcmp0(stall->detail, by_detail[i].detail))
			return by_detail[i].advice;
	return by_cause[stall->cause];
}
