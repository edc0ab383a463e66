#include "probe/targets_port.h"

#include <errno.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/procfs.h"
#include "probe/netns.h"

struct ports {
	GHashTable *rules; /* by port, each plus 1 */
	GHashTable *namespaces; /* struct wanted, by inode */
	bool warned;
};

/* The listeners of one network namespace that are on a port of ours. */
struct wanted {
	GHashTable *rules; /* by inode, each plus 1 */
	uint64_t digest;
};

struct search {
	pid_t pid;
	const struct wanted *wanted;
	unsigned int rule;
};

static unsigned int rule_at(GHashTable *rules, uint64_t key)
{
	/* A missing key wraps around to NO_RULE. */
	return GPOINTER_TO_UINT(g_hash_table_lookup(rules, GSIZE_TO_POINTER(key))) - 1;
}

static void set_rule(GHashTable *rules, uint64_t key, unsigned int rule)
{
	if (rule < rule_at(rules, key))
		g_hash_table_insert(rules, GSIZE_TO_POINTER(key), GUINT_TO_POINTER(rule + 1));
}

static void wanted_free(void *data)
{
	struct wanted *wanted = data;

	g_hash_table_unref(wanted->rules);
	g_free(wanted);
}

struct ports *ports_new(const struct rule *rules, unsigned int rule_count)
{
	g_autoptr(GHashTable) by_port = g_hash_table_new(NULL, NULL);
	struct ports *ports;

	for (unsigned int i = 0; i < rule_count; i++) {
		for (unsigned int j = 0; j < rules[i].selector_count; j++) {
			if (rules[i].selectors[j].kind == SELECT_PORT)
				set_rule(by_port, rules[i].selectors[j].number, i);
		}
	}
	if (!g_hash_table_size(by_port))
		return NULL;
	ports = g_new0(struct ports, 1);
	ports->rules = g_steal_pointer(&by_port);
	ports->namespaces = g_hash_table_new_full(NULL, NULL, NULL, wanted_free);
	return ports;
}

void ports_free(struct ports *ports)
{
	if (!ports)
		return;
	g_hash_table_unref(ports->rules);
	g_hash_table_unref(ports->namespaces);
	g_free(ports);
}

void ports_forget(struct ports *ports)
{
	if (ports)
		g_hash_table_remove_all(ports->namespaces);
}

static int list_listeners(int netns_fd, GArray *listeners)
{
	int connection = netns_connect(netns_fd);
	int err;

	if (connection < 0)
		return connection;
	err = netns_list(connection, listeners);
	close(connection);
	return err;
}

static struct wanted *wanted_read(struct ports *ports, int netns_fd)
{
	g_autoptr(GArray) listeners = g_array_new(FALSE, FALSE, sizeof(struct netns_listener));
	struct wanted *wanted = g_new0(struct wanted, 1);
	int err = list_listeners(netns_fd, listeners);

	if (err && !ports->warned) {
		ports->warned = true;
		diag("--port cannot list the listeners of every network namespace: %s. %s",
		     g_strerror(-err),
		     err == -EPERM ? "Grant CAP_SYS_ADMIN, or use another kind of target." :
				     "Load the tcp_diag module, or use another kind of target.");
	}
	wanted->rules = g_hash_table_new(NULL, NULL);
	for (unsigned int i = 0; i < listeners->len; i++) {
		const struct netns_listener *listener =
			&g_array_index(listeners, struct netns_listener, i);
		unsigned int rule = rule_at(ports->rules, listener->port);

		if (rule != NO_RULE) {
			set_rule(wanted->rules, listener->inode, rule);
			wanted->digest += listener->inode * listener->inode;
		}
	}
	return wanted;
}

static const struct wanted *wanted_near(struct ports *ports, pid_t pid)
{
	void *key = GSIZE_TO_POINTER(procfs_inode(pid, "ns/net"));
	struct wanted *wanted = g_hash_table_lookup(ports->namespaces, key);
	int netns_fd;

	if (wanted || !key)
		return wanted;
	netns_fd = procfs_open(pid, "ns/net");
	if (netns_fd < 0)
		return NULL;
	wanted = wanted_read(ports, netns_fd);
	close(netns_fd);
	g_hash_table_insert(ports->namespaces, key, wanted);
	return wanted;
}

static void try_descriptor(int fd, void *arg)
{
	struct search *search = arg;
	uint64_t inode = procfs_socket_inode(search->pid, fd);

	search->rule = MIN(search->rule, rule_at(search->wanted->rules, inode));
}

unsigned int ports_match(struct ports *ports, pid_t pid, struct ports_memo *memo)
{
	struct search search = { pid, ports ? wanted_near(ports, pid) : NULL, NO_RULE };

	if (!search.wanted || !g_hash_table_size(search.wanted->rules))
		return NO_RULE;
	/*
	 * A process may have 100,000 descriptors. With no new listener about, it can only have been
	 * passed an old one, so look at the 1st, 2nd, 4th, 8th... match.
	 */
	memo->matches++;
	if (memo->digest == search.wanted->digest && (memo->matches & (memo->matches - 1)))
		return NO_RULE;
	memo->digest = search.wanted->digest;
	procfs_each_descriptor(pid, try_descriptor, &search);
	return search.rule;
}
