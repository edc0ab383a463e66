/* --steer: which loop polls which listener, and which loops are stalled. */
#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "act/action.h"
#include "act/steer_net.h"
#include "act/steer_socket.h"
#include "base/clock.h"
#include "base/diag.h"

/* Other programs open listeners without our hearing of it. */
#define REFRESH_NS (NS_PER_S / 2)

struct steer {
	struct steering *steering;
	GHashTable *nets; /* by the inode of the namespace */
	struct worker *workers[STEER_LOOPS];
	GHashTable *warnings; /* that have been given */
	uint64_t refreshed_ns;
	bool started;
};

struct worker {
	struct steer *steer;
	unsigned int index;
	GHashTable *listeners; /* by inode: its namespace, or NULL if it cannot be steered */
	const char *obstacle; /* why the last of those cannot */
};

struct obstacle {
	int err;
	const char *reason;
	const char *fix;
};

static const struct obstacle obstacles[] = {
	{ -ENOPROTOOPT, "its listener does not use SO_REUSEPORT", NULL },
	{ -EPERM, "not permitted", "Grant CAP_NET_ADMIN, CAP_SYS_ADMIN and CAP_SYS_PTRACE." },
	{ -EOPNOTSUPP, "its listener is not plain TCP", "Turn Multipath TCP off in the server." },
	{ -EBUSY, "its listener is in the server's own reuseport map",
	  "Leave it to that program, which stays in place." },
	{ -EXDEV, "its network namespace uses VRFs", "Give it a namespace without any." },
	{ -EDOM, "its net_cls or net_prio cgroup would be lost",
	  "Run loopwatch in a cgroup with the same class and priorities." },
	{ -ENOSPC, "there are too many loops or listeners", "Name fewer targets." },
	{ -ENOENT, "listeners cannot be listed", "Load the tcp_diag module." },
};

/* Gives each warning once, and returns its reason. */
static const char *report_obstacle(struct steer *steer, int err, const char *subject)
{
	struct obstacle obstacle = { err, g_strerror(-err), "See `loopwatch doctor`." };

	for (size_t i = 0; i < G_N_ELEMENTS(obstacles); i++) {
		if (obstacles[i].err == err)
			obstacle = obstacles[i];
	}
	if (obstacle.fix && g_hash_table_add(steer->warnings, GINT_TO_POINTER(err)))
		diag("cannot steer %s: %s. %s", subject, obstacle.reason, obstacle.fix);
	return obstacle.reason;
}

static const char *report_for_loop(struct steer *steer, int err, const struct action_loop *loop)
{
	g_autofree char *subject = g_strdup_printf("process %d", loop->pid);

	return report_obstacle(steer, err, subject);
}

static void close_net(void *net)
{
	steer_net_close(net);
}

static int steer_open(const struct rule *rules, unsigned int rule_count, void **action)
{
	struct steering *steering;
	struct steer *steer;
	bool wanted = false;
	int err;

	*action = NULL;
	for (unsigned int i = 0; i < rule_count; i++)
		wanted |= rules[i].steer;
	if (!wanted)
		return 0;
	err = steering_open(&steering);
	if (err)
		return diag_error(err, "cannot load the steering program: %s. %s", g_strerror(-err),
				  err == -EPERM ?
					  "Run it with sudo, or grant CAP_NET_ADMIN." :
					  "Set LOOPWATCH_DEBUG=1 for the kernel's reasons.");
	steer = g_new0(struct steer, 1);
	steer->steering = steering;
	steer->nets = g_hash_table_new_full(NULL, NULL, NULL, close_net);
	steer->warnings = g_hash_table_new(NULL, NULL);
	*action = steer;
	return 0;
}

static void steer_close(void *action)
{
	struct steer *steer = action;

	g_hash_table_unref(steer->nets);
	g_hash_table_unref(steer->warnings);
	steering_close(steer->steering);
	g_free(steer);
}

static gboolean refresh_or_drop(void *inode, void *net, void *steer)
{
	int err;

	if (steer_net_is_empty(net))
		return TRUE;
	err = steer_net_refresh(net);
	if (err)
		report_obstacle(steer, err, "a server");
	return FALSE;
}

static void refresh(struct steer *steer)
{
	if (!steer->started)
		return;
	g_hash_table_foreach_remove(steer->nets, refresh_or_drop, steer);
	steer->refreshed_ns = clock_now_ns();
}

static void steer_tick(void *action, uint64_t now_ns)
{
	struct steer *steer = action;

	if (now_ns >= steer->refreshed_ns + REFRESH_NS)
		refresh(steer);
}

static gboolean has_sibling(void *inode, void *net, void *worker)
{
	return net && steer_net_has_sibling(net, ((struct worker *)worker)->index);
}

static bool can_steer(struct worker *worker)
{
	return g_hash_table_find(worker->listeners, has_sibling, worker);
}

static void steer_started(void *action)
{
	struct steer *steer = action;

	steer->started = true;
	refresh(steer);
	for (unsigned int i = 0; i < STEER_LOOPS; i++) {
		if (steer->workers[i] && can_steer(steer->workers[i]))
			return;
	}
	if (!g_hash_table_size(steer->warnings))
		diag("nothing to steer so far: %s. Watch all workers of a port, and give each a "
		     "SO_REUSEPORT listener of its own.",
		     g_hash_table_size(steer->nets) ? "no listener has a sibling in another loop" :
						      "no loop polls a SO_REUSEPORT listener");
}

/* Attaches to the namespace if need be. */
static int find_net(struct steer *steer, int netns_fd, struct steer_net **net)
{
	struct stat st;
	int err;

	if (fstat(netns_fd, &st))
		return -errno;
	*net = g_hash_table_lookup(steer->nets, GSIZE_TO_POINTER(st.st_ino));
	if (*net)
		return 0;
	err = steer_net_open(steer->steering, netns_fd, net);
	if (!err)
		g_hash_table_insert(steer->nets, GSIZE_TO_POINTER(st.st_ino), *net);
	return err;
}

/* A socket stays in the namespace where it was made, which need not be its process's. */
static int open_namespace(const struct action_loop *loop, const struct action_listener *listener)
{
	int fd = steer_socket_borrow(loop, listener);
	int netns_fd;

	if (fd < 0)
		return fd;
	netns_fd = ioctl(fd, SIOCGSKNS);
	if (netns_fd < 0)
		netns_fd = -errno;
	close(fd);
	return netns_fd;
}

/* Borrows the listener twice, so as not to hold it while a program loads. */
static int adopt(struct worker *worker, const struct action_loop *loop,
		 const struct action_listener *listener, struct steer_net **net)
{
	int fd;
	int err;

	if (steer_socket_would_be_reclassified(loop->pid))
		return -EDOM;
	fd = open_namespace(loop, listener);
	if (fd < 0)
		return fd;
	err = find_net(worker->steer, fd, net);
	close(fd);
	fd = err ?: steer_socket_borrow(loop, listener);
	if (fd < 0)
		return fd;
	err = steer_net_add(*net, listener->inode, fd, worker->index);
	close(fd);
	return err;
}

/* Moves a listener from `known` to the worker's table, or adopts it and returns true. */
static bool keep_or_adopt(struct worker *worker, GHashTable *known, const struct action_loop *loop,
			  const struct action_listener *listener)
{
	void *inode = GSIZE_TO_POINTER(listener->inode);
	struct steer_net *net = NULL;
	void *kept;
	int err;

	if (g_hash_table_steal_extended(known, inode, NULL, &kept))
		g_hash_table_insert(worker->listeners, inode, kept);
	if (g_hash_table_contains(worker->listeners, inode))
		return false;
	err = adopt(worker, loop, listener, &net);
	if (err == -ESTALE)
		return false;
	if (err)
		worker->obstacle = report_for_loop(worker->steer, err, loop);
	g_hash_table_insert(worker->listeners, inode, err ? NULL : net);
	return !err;
}

static void disown(void *inode, void *net, void *worker)
{
	if (net)
		steer_net_remove(net, GPOINTER_TO_SIZE(inode), ((struct worker *)worker)->index);
}

static void steer_update(void *state, const struct action_loop *loop)
{
	struct worker *worker = state;
	g_autoptr(GHashTable) known = worker->listeners;
	bool adopted = false;

	worker->listeners = g_hash_table_new(NULL, NULL);
	for (unsigned int i = 0; i < loop->listener_count; i++)
		adopted |= keep_or_adopt(worker, known, loop, &loop->listeners[i]);
	g_hash_table_foreach(known, disown, worker);
	if (adopted || g_hash_table_size(known))
		refresh(worker->steer);
}

static void *steer_join(void *action, const struct action_loop *loop)
{
	struct steer *steer = action;
	unsigned int index = 0;
	struct worker *worker;

	if (!loop->rule->steer)
		return NULL;
	while (index < STEER_LOOPS && steer->workers[index])
		index++;
	if (index == STEER_LOOPS) {
		report_for_loop(steer, -ENOSPC, loop);
		return NULL;
	}
	worker = g_new(struct worker, 1);
	*worker = (struct worker){ steer, index, g_hash_table_new(NULL, NULL), NULL };
	steer->workers[index] = worker;
	steer_update(worker, loop);
	return worker;
}

static void steer_leave(void *state)
{
	struct worker *worker = state;

	steer_update(worker, &(struct action_loop){ .listener_count = 0 });
	steering_restore(worker->steer->steering, worker->index);
	worker->steer->workers[worker->index] = NULL;
	g_hash_table_unref(worker->listeners);
	g_free(worker);
}

/* While only a spare is stalled, another thread accepts. */
static void steer_raise(void *state, const struct alarm *alarm)
{
	const struct worker *worker = state;

	if (!alarm->spare && !alarm->undecided)
		steering_avoid(worker->steer->steering, worker->index, alarm->stall);
}

static void steer_clear(void *state, const struct alarm *alarm)
{
	const struct worker *worker = state;

	if (!alarm->spare)
		steering_restore(worker->steer->steering, worker->index);
}

static void steer_describe(void *state, struct stall *stall)
{
	struct worker *worker = state;
	struct steer_tally tally;

	if (!g_hash_table_size(worker->listeners) ||
	    !steering_tally(worker->steer->steering, worker->index, stall->id, &tally))
		return;
	stall->remedies.steer.present = true;
	stall->remedies.steer.connections = tally.steered;
	if (tally.steered)
		return;
	if (!can_steer(worker))
		stall->remedies.steer.skipped = worker->obstacle ?: "its listener has no sibling";
	else if (tally.stranded)
		stall->remedies.steer.skipped = "no sibling was healthy";
}

const struct action_ops steer_action = {
	.open = steer_open,
	.close = steer_close,
	.started = steer_started,
	.tick = steer_tick,
	.join = steer_join,
	.update = steer_update,
	.leave = steer_leave,
	.raise = steer_raise,
	.clear = steer_clear,
	.describe = steer_describe,
};
