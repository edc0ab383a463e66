#include "watch/roll.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "probe/inspect.h"
#include "probe/targets.h"

#define SCAN_PERIOD_NS NS_PER_S

struct roll {
	const struct rule *rules;
	struct probe *probe;
	struct targets *targets;
	const struct rule *everyone; /* the rule without selectors, or NULL */
	bool searches; /* some selector is not a PID */
	uint64_t scan_ns;
	unsigned int added;

	GHashTable *named; /* the pidfds of -p targets that are still there */
	int exits_fd;
	int done_fd;
};

static void close_fd(void *fd)
{
	close(GPOINTER_TO_INT(fd));
}

int roll_open(const struct rule *rules, unsigned int rule_count, struct roll **out)
{
	struct roll *roll = g_new0(struct roll, 1);
	int err;

	roll->rules = rules;
	for (const struct rule *rule = rules; rule < rules + rule_count; rule++) {
		if (!rule->selector_count && !roll->everyone)
			roll->everyone = rule;
		for (unsigned int i = 0; i < rule->selector_count; i++)
			roll->searches |= rule->selectors[i].kind != SELECT_PID;
	}
	roll->named = g_hash_table_new_full(NULL, NULL, close_fd, NULL);
	roll->exits_fd = epoll_create1(EPOLL_CLOEXEC);
	roll->done_fd = eventfd(0, EFD_CLOEXEC);
	if (roll->exits_fd < 0 || roll->done_fd < 0)
		err = diag_no_descriptors();
	else
		err = targets_open(rules, rule_count, &roll->targets);
	if (err) {
		roll_close(roll);
		return err;
	}
	*out = roll;
	return 0;
}

void roll_close(struct roll *roll)
{
	if (!roll)
		return;
	targets_close(roll->targets);
	g_hash_table_unref(roll->named);
	close(roll->exits_fd);
	close(roll->done_fd);
	g_free(roll);
}

static struct probe_target target_for(const struct roll *roll, const struct rule *rule)
{
	return (struct probe_target){ .threshold_ns = rule->threshold_ns,
				      .rule = rule - roll->rules };
}

struct probe_options roll_probe_options(const struct roll *roll)
{
	struct probe_options options = { .offer_candidates = roll->searches };

	if (roll->everyone)
		options.everyone = target_for(roll, roll->everyone);
	return options;
}

static bool ends_with_its_targets(const struct roll *roll)
{
	return !roll->searches && !roll->everyone;
}

static void on_found(const struct target *found, void *arg)
{
	struct roll *roll = arg;
	struct probe_target target = target_for(roll, &roll->rules[found->rule]);
	struct epoll_event exited = { .events = EPOLLIN };

	target.named = found->named;
	roll->added += !probe_target_set(roll->probe, found->pid, found->pidfd, target);
	if (!found->named || !ends_with_its_targets(roll))
		return;
	exited.data.fd = fcntl(found->pidfd, F_DUPFD_CLOEXEC, 1);
	if (!epoll_ctl(roll->exits_fd, EPOLL_CTL_ADD, exited.data.fd, &exited))
		g_hash_table_add(roll->named, GINT_TO_POINTER(exited.data.fd));
}

static void adopt_added(struct roll *roll)
{
	if (roll->added)
		inspect_adopt(roll->probe, 0, 0);
	roll->added = 0;
}

void roll_begin(struct roll *roll, struct probe *probe)
{
	roll->probe = probe;
	roll->added = roll->everyone != NULL;
	roll->scan_ns = roll->searches ? clock_now_ns() + SCAN_PERIOD_NS : NEVER;
	targets_begin(roll->targets, probe, on_found, roll);
	targets_scan(roll->targets);
	if (roll->searches && !roll->added)
		diag("no process matches so far. Check the target, or wait for one to start.");
	adopt_added(roll);
	roll_notice_exits(roll);
}

uint64_t roll_update(struct roll *roll, uint64_t now_ns)
{
	if (now_ns >= roll->scan_ns) {
		targets_scan(roll->targets);
		adopt_added(roll);
		roll->scan_ns = now_ns + SCAN_PERIOD_NS;
	}
	return roll->scan_ns;
}

void roll_consider(struct roll *roll, pid_t pid)
{
	targets_consider(roll->targets, pid);
	adopt_added(roll);
}

int roll_exits_fd(const struct roll *roll)
{
	return roll->exits_fd;
}

void roll_notice_exits(struct roll *roll)
{
	struct epoll_event exited;

	while (epoll_wait(roll->exits_fd, &exited, 1, 0) > 0) {
		epoll_ctl(roll->exits_fd, EPOLL_CTL_DEL, exited.data.fd, NULL);
		g_hash_table_remove(roll->named, GINT_TO_POINTER(exited.data.fd));
	}
	if (ends_with_its_targets(roll) && !g_hash_table_size(roll->named))
		eventfd_write(roll->done_fd, 1);
}

int roll_done_fd(const struct roll *roll)
{
	return roll->done_fd;
}
