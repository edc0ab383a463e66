#include "probe/targets.h"

#include <sys/pidfd.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "probe/targets_match.h"
#include "probe/targets_port.h"

#define IDLE_LOOKS_PER_SCAN 64

struct criterion {
	struct matcher *matcher;
	unsigned int rule;
	bool names;
};

struct process {
	pid_t pid;
	pid_t parent;
	uint64_t start_ticks; /* with the PID, its identity */
	uint64_t cpu_ns; /* when it was last examined */
	clockid_t clock; /* of its CPU time */
	unsigned int scan; /* the last one that saw it */
	unsigned int rule; /* that it was reported under, or NO_RULE */
	struct ports_memo ports;
};

struct targets {
	GArray *criteria; /* in the order of their rules */
	bool by_cgroup; /* some of them are about cgroups */
	struct ports *ports;
	GHashTable *processes; /* by PID */
	unsigned int scan;
	struct probe *probe;
	target_found *found;
	void *arg;
};

static void criterion_clear(void *criterion)
{
	matcher_close(((struct criterion *)criterion)->matcher);
}

static int add_criteria(struct targets *targets, const struct rule *rule, unsigned int index)
{
	for (unsigned int i = 0; i < rule->selector_count; i++) {
		enum selector_kind kind = rule->selectors[i].kind;
		struct criterion criterion = { .rule = index,
					       .names = kind == SELECT_PID || kind == SELECT_COMM };
		int err;

		if (kind == SELECT_PORT)
			continue;
		err = matcher_open(&rule->selectors[i], &criterion.matcher);
		if (err)
			return err;
		g_array_append_val(targets->criteria, criterion);
		targets->by_cgroup |= !criterion.names;
	}
	return 0;
}

int targets_open(const struct rule *rules, unsigned int rule_count, struct targets **out)
{
	struct targets *targets = g_new0(struct targets, 1);
	int err = procfs_check();

	targets->criteria = g_array_new(FALSE, FALSE, sizeof(struct criterion));
	g_array_set_clear_func(targets->criteria, criterion_clear);
	targets->ports = ports_new(rules, rule_count);
	targets->processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (unsigned int i = 0; i < rule_count && !err; i++)
		err = add_criteria(targets, &rules[i], i);
	if (err)
		targets_close(targets);
	else
		*out = targets;
	return err;
}

void targets_close(struct targets *targets)
{
	if (!targets)
		return;
	g_array_unref(targets->criteria);
	ports_free(targets->ports);
	g_hash_table_unref(targets->processes);
	g_free(targets);
}

static struct process *lookup(const struct targets *targets, pid_t pid)
{
	return g_hash_table_lookup(targets->processes, GINT_TO_POINTER(pid));
}

static uint64_t cpu_time_ns(clockid_t clock)
{
	struct timespec used;

	return clock_gettime(clock, &used) ? 0 : used.tv_sec * NS_PER_S + used.tv_nsec;
}

/* Reports the process, unless its PID has passed to another since it was examined. */
static void report(struct targets *targets, struct process *process, unsigned int rule, bool named)
{
	struct target target = { process->pid, pidfd_open(process->pid, 0), rule, named };
	struct procfs_stat stat;

	/* Whatever goes wrong here, the next scan looks again. */
	process->cpu_ns = 0;
	if (target.pidfd < 0)
		return;
	if (!procfs_read_stat(process->pid, &stat) && stat.start_ticks == process->start_ticks) {
		process->rule = rule;
		targets->found(&target, targets->arg);
	}
	close(target.pidfd);
}

static void match(struct targets *targets, struct process *process, struct candidate *candidate)
{
	unsigned int rule = NO_RULE;
	bool named = false;

	/* systemd holds the listeners of socket units, and everything descends from it. */
	if (!g_str_equal(candidate->stat.comm, "systemd"))
		rule = ports_match(targets->ports, process->pid, &process->ports);
	for (unsigned int i = 0; i < targets->criteria->len; i++) {
		const struct criterion *criterion =
			&g_array_index(targets->criteria, struct criterion, i);

		if (criterion->rule <= rule && matcher_matches(criterion->matcher, candidate)) {
			rule = criterion->rule;
			named |= criterion->names;
		}
	}
	if (rule != NO_RULE)
		report(targets, process, rule, named);
}

/* Reads the process afresh, and reports it if a selector matches. NULL if it is gone. */
static struct process *examine(struct targets *targets, pid_t pid)
{
	struct candidate candidate = { .probe = targets->probe, .pid = pid };
	struct process *process = lookup(targets, pid);
	clockid_t clock;
	uint64_t cpu_ns;
	bool eligible;

	if (clock_getcpuclockid(pid, &clock))
		return NULL;
	cpu_ns = cpu_time_ns(clock);
	if (procfs_read_stat(pid, &candidate.stat))
		return NULL;
	if (!process || process->start_ticks != candidate.stat.start_ticks) {
		process = g_new(struct process, 1);
		*process = (struct process){ .pid = pid,
					     .clock = clock,
					     .start_ticks = candidate.stat.start_ticks,
					     .rule = NO_RULE };
		g_hash_table_insert(targets->processes, GINT_TO_POINTER(pid), process);
	}
	eligible = !candidate.stat.kernel_thread && !candidate.stat.exited && pid != getpid();
	process->parent = eligible ? candidate.stat.parent : 0;
	process->cpu_ns = cpu_ns;
	process->scan = targets->scan;
	if (eligible && process->rule == NO_RULE)
		match(targets, process, &candidate);
	g_free(candidate.membership);
	return process;
}

/* Idle processes take turns, so that a scan costs about the same however many there are. */
static bool may_have_moved(const struct targets *targets, pid_t pid)
{
	unsigned int period = 1 + g_hash_table_size(targets->processes) / IDLE_LOOKS_PER_SCAN;

	return targets->by_cgroup && (pid + targets->scan) % period == 0;
}

/*
 * A process that has not run cannot have changed its name or its listeners, only been moved to
 * another cgroup. A new one with the same PID shows another CPU time.
 */
static void examine_if_due(pid_t pid, void *arg)
{
	struct targets *targets = arg;
	struct process *process = lookup(targets, pid);

	if (process && process->cpu_ns && process->cpu_ns == cpu_time_ns(process->clock) &&
	    !may_have_moved(targets, pid))
		process->scan = targets->scan;
	else
		examine(targets, pid);
}

/* Reports the process if its parent has been, and says whether it did. */
static bool inherit(struct targets *targets, struct process *process)
{
	const struct process *parent = lookup(targets, process->parent);

	/* A "parent" that is younger has only been given the PID of the real one. */
	if (process->rule != NO_RULE || !parent || parent->rule == NO_RULE ||
	    parent->start_ticks > process->start_ticks)
		return false;
	report(targets, process, parent->rule, false);
	return process->rule != NO_RULE;
}

static bool inherit_everywhere(struct targets *targets)
{
	GHashTableIter iter;
	bool any = false;
	void *process;

	g_hash_table_iter_init(&iter, targets->processes);
	while (g_hash_table_iter_next(&iter, NULL, &process))
		any |= inherit(targets, process);
	return any;
}

static gboolean is_gone(void *pid, void *process, void *targets)
{
	return ((struct process *)process)->scan != ((struct targets *)targets)->scan;
}

void targets_begin(struct targets *targets, struct probe *probe, target_found *found, void *arg)
{
	targets->probe = probe;
	targets->found = found;
	targets->arg = arg;
}

/* False if there is nothing to look for. */
static bool search_afresh(struct targets *targets)
{
	ports_forget(targets->ports);
	return targets->criteria->len || targets->ports;
}

void targets_scan(struct targets *targets)
{
	if (!search_afresh(targets))
		return;
	targets->scan++;
	procfs_each_process(examine_if_due, targets);
	g_hash_table_foreach_remove(targets->processes, is_gone, targets);
	while (inherit_everywhere(targets))
		continue;
}

void targets_consider(struct targets *targets, pid_t pid)
{
	g_autoptr(GArray) line = g_array_new(FALSE, FALSE, sizeof(pid_t));
	const struct process *process;

	if (!search_afresh(targets))
		return;
	/* Its ancestors may be just as new. The bound ends a cycle made of reused PIDs. */
	while (line->len <= g_hash_table_size(targets->processes) &&
	       (process = examine(targets, pid)) && process->rule == NO_RULE) {
		g_array_prepend_val(line, pid);
		pid = process->parent;
	}
	for (unsigned int i = 0; i < line->len; i++)
		inherit(targets, lookup(targets, g_array_index(line, pid_t, i)));
}
