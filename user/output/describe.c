#include "output/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/printable.h"

static const char *const cause_phrases[CAUSE_COUNT] = {
	[CAUSE_UNKNOWN] = "cause unknown",
	[CAUSE_CPU] = "computing on the CPU",
	[CAUSE_GC] = "collecting garbage",
	[CAUSE_SLEEP] = "sleeping",
	[CAUSE_FILE] = "blocked on a file",
	[CAUSE_NETWORK] = "blocked on the network",
	[CAUSE_DNS] = "waiting for DNS",
	[CAUSE_PIPE] = "blocked on a pipe",
	[CAUSE_CHILD] = "waiting for a child process",
	[CAUSE_LOCK] = "waiting for a lock",
	[CAUSE_FAULT] = "waiting on page faults",
	[CAUSE_KERNEL] = "busy in the kernel",
	[CAUSE_RUNQUEUE] = "waiting for a CPU",
	[CAUSE_THROTTLED] = "throttled by its CPU quota",
	[CAUSE_STOPPED] = "stopped",
	[CAUSE_SPIN] = "spinning on a ready descriptor",
};

static G_GNUC_PRINTF(1, 2) struct phrase phrase(const char *format, ...)
{
	struct phrase result;
	va_list args;

	va_start(args, format);
	vsnprintf(result.text, sizeof(result.text), format, args);
	va_end(args);
	return result;
}

struct phrase describe_duration(uint64_t ns)
{
	/* Each limit is where rounding would give the next row's first value. */
	static const struct {
		uint64_t below_ns, unit_ns;
		bool tenths;
		const char *unit;
	} scales[] = {
		{ 999500, NS_PER_US, false, "us" },
		{ 9950 * NS_PER_US, NS_PER_MS, true, "ms" },
		{ 999500 * NS_PER_US, NS_PER_MS, false, "ms" },
		{ 9950 * NS_PER_MS, NS_PER_S, true, "s" },
		{ 600 * NS_PER_S, NS_PER_S, false, "s" },
		{ 7200 * NS_PER_S, 60 * NS_PER_S, false, "min" },
		{ UINT64_MAX, 3600 * NS_PER_S, true, "h" },
	};
	uint64_t step_ns, steps;
	size_t i = 0;

	while (i + 1 < G_N_ELEMENTS(scales) && ns >= scales[i].below_ns)
		i++;
	step_ns = scales[i].unit_ns / (scales[i].tenths ? 10 : 1);
	steps = ns / step_ns + (ns % step_ns >= step_ns / 2);
	if (scales[i].tenths)
		return phrase("%" PRIu64 ".%" PRIu64 " %s", steps / 10, steps % 10, scales[i].unit);
	return phrase("%" PRIu64 " %s", steps, scales[i].unit);
}

struct phrase describe_length(const struct stall *stall)
{
	static const char *const endings[STALL_STATE_COUNT] = {
		[STALL_OPEN] = " so far", [STALL_ENDED] = "", [STALL_UNFINISHED] = ", unfinished"
	};

	return phrase("%s%s%s", stall->before_attach ? "over " : "",
		      describe_duration(stall->duration_ns).text, endings[stall->state]);
}

struct phrase describe_count(uint64_t count)
{
	struct phrase digits = phrase("%" PRIu64, count), result = { 0 };
	size_t length = strlen(digits.text), at = 0;

	for (size_t i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			result.text[at++] = ',';
		result.text[at++] = digits.text[i];
	}
	return result;
}

struct phrase describe_quantity(uint64_t count, const char *noun)
{
	const char *plural = g_str_has_suffix(noun, "s") ? "es" : "s";

	return phrase("%s %s%s", describe_count(count).text, noun, count == 1 ? "" : plural);
}

static struct tm local_time(uint64_t time_ns)
{
	time_t seconds = time_ns / NS_PER_S;
	struct tm tm = { 0 };

	localtime_r(&seconds, &tm);
	return tm;
}

struct phrase describe_clock(uint64_t time_ns)
{
	struct tm tm = local_time(time_ns);

	return phrase("%02d:%02d:%02d.%03" PRIu64, tm.tm_hour, tm.tm_min, tm.tm_sec,
		      time_ns % NS_PER_S / NS_PER_MS);
}

struct phrase describe_date(uint64_t time_ns)
{
	struct tm tm = local_time(time_ns);
	struct phrase result = { 0 };

	strftime(result.text, sizeof(result.text), "%F %Z", &tm);
	return result;
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

static char *describe_address(const struct frame *frame, uint64_t address)
{
	if (frame->function)
		return printable(frame->function);
	if (!frame->module)
		return g_strdup("[unknown]");
	return printable_format("%s+0x%" PRIx64, base_name(frame->module), address);
}

char *describe_function(const struct frame *frame)
{
	return describe_address(frame, frame->entry ?: frame->offset);
}

/* The function, and where it is. `file` is how to show the frame's file. */
static char *describe_place(const struct frame *frame, uint64_t address, const char *file)
{
	g_autofree char *name = describe_address(frame, address);

	if (file && frame->line)
		return printable_format("%s  %s:%u", name, file, frame->line);
	if (file || (frame->function && frame->module))
		return printable_format("%s  %s", name, file ?: base_name(frame->module));
	return g_steal_pointer(&name);
}

char *describe_frame(const struct frame *frame)
{
	return describe_place(frame, frame->offset, frame->file);
}

char *describe_thread(const char *comm, pid_t pid, pid_t tid)
{
	if (tid && tid != pid)
		return printable_format("%s[%d/%d]", comm ?: "", pid, tid);
	return printable_format("%s[%d]", comm ?: "", pid);
}

char *describe_cause(const struct stall *stall)
{
	const char *cause = cause_phrases[stall->cause];

	if (!stall->detail)
		return g_strdup(cause);
	return printable_format("%s (%s)", cause, stall->detail);
}

char *describe_group(const struct group *group)
{
	const struct stall *stall = group->worst;
	const struct frame *culprit = stall->culprit;

	if (group->by == GROUP_BY_PROCESS)
		return describe_thread(stall->comm, stall->pid, 0);
	if (group->by == GROUP_BY_RESOURCE)
		return printable(stall->resource ?: "(no resource)");
	if (group->by == GROUP_BY_CAUSE)
		return g_strdup(cause_phrases[stall->cause]);
	if (!culprit)
		return g_strdup("(no culprit)");
	return describe_place(culprit, culprit->entry ?: culprit->offset,
			      culprit->file ? base_name(culprit->file) : NULL);
}
