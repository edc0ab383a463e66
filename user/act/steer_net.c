#include "act/steer_net.h"

#include <errno.h>
#include <unistd.h>

#include "act/steer_routes.h"

struct polled {
	unsigned int socket;
	GSList *loops; /* the owner first */
};

struct steer_net {
	struct steering_link *link;
	int connection;
	GHashTable *polled; /* by inode */
	GHashTable *routes; /* as the program has them */
	bool has_sibling[STEER_LOOPS];
};

static void polled_free(void *polled)
{
	g_slist_free(((struct polled *)polled)->loops);
	g_free(polled);
}

static int connect_and_attach(struct steer_net *net, const struct steering *steering, int netns_fd)
{
	net->connection = netns_connect(netns_fd);
	if (net->connection < 0)
		return net->connection;
	if (netns_has_vrf(netns_fd))
		return -EXDEV;
	return steering_attach(steering, netns_fd, &net->link);
}

int steer_net_open(const struct steering *steering, int netns_fd, struct steer_net **out)
{
	struct steer_net *net = g_new0(struct steer_net, 1);
	int err = connect_and_attach(net, steering, netns_fd);

	net->polled = g_hash_table_new_full(NULL, NULL, NULL, polled_free);
	net->routes = g_hash_table_new(NULL, NULL);
	if (err)
		steer_net_close(net);
	else
		*out = net;
	return err;
}

void steer_net_close(struct steer_net *net)
{
	if (!net)
		return;
	steering_detach(net->link);
	if (net->connection >= 0)
		close(net->connection);
	g_hash_table_unref(net->polled);
	g_hash_table_unref(net->routes);
	g_free(net);
}

int steer_net_add(struct steer_net *net, uint64_t inode, int fd, unsigned int loop)
{
	struct polled *polled = g_hash_table_lookup(net->polled, GSIZE_TO_POINTER(inode));

	if (!polled) {
		int socket = steering_add_socket(net->link, fd);

		if (socket < 0)
			return socket;
		polled = g_new0(struct polled, 1);
		polled->socket = socket;
		g_hash_table_insert(net->polled, GSIZE_TO_POINTER(inode), polled);
	}
	polled->loops = g_slist_prepend(polled->loops, GUINT_TO_POINTER(loop));
	return 0;
}

void steer_net_remove(struct steer_net *net, uint64_t inode, unsigned int loop)
{
	struct polled *polled = g_hash_table_lookup(net->polled, GSIZE_TO_POINTER(inode));

	polled->loops = g_slist_remove(polled->loops, GUINT_TO_POINTER(loop));
	if (polled->loops)
		return;
	steering_remove_socket(net->link, polled->socket);
	g_hash_table_remove(net->polled, GSIZE_TO_POINTER(inode));
}

bool steer_net_is_empty(const struct steer_net *net)
{
	return !g_hash_table_size(net->polled);
}

static bool sibling_of(uint64_t inode, struct steer_sibling *sibling, void *arg)
{
	const struct steer_net *net = arg;
	const struct polled *polled = g_hash_table_lookup(net->polled, GSIZE_TO_POINTER(inode));

	if (polled)
		*sibling = (struct steer_sibling){ .socket = polled->socket,
						   .loop = GPOINTER_TO_UINT(polled->loops->data) };
	return polled;
}

static void note_siblings(void *place, void *value, void *net)
{
	const struct steer_route *route = value;
	bool several = false;

	for (unsigned int i = 1; i < route->count; i++)
		several |= route->siblings[i].loop != route->siblings[0].loop;
	for (unsigned int i = 0; several && i < route->count; i++)
		((struct steer_net *)net)->has_sibling[route->siblings[i].loop] = true;
}

static int install_changed(struct steer_net *net, GHashTable *routes)
{
	GHashTableIter iter;
	void *place, *route;
	int err = 0;

	g_hash_table_iter_init(&iter, routes);
	while (!err && g_hash_table_iter_next(&iter, &place, &route)) {
		const void *old = g_hash_table_lookup(net->routes, place);

		if (!old || memcmp(old, route, sizeof(struct steer_route)) != 0)
			err = steering_set_route(net->link, place, route);
	}
	return err;
}

static void remove_routes(struct steer_net *net, GHashTable *routes, GHashTable *kept)
{
	GHashTableIter iter;
	void *place;

	g_hash_table_iter_init(&iter, routes);
	while (g_hash_table_iter_next(&iter, &place, NULL)) {
		if (!g_hash_table_contains(kept, place))
			steering_set_route(net->link, place, NULL);
	}
}

int steer_net_refresh(struct steer_net *net)
{
	g_autoptr(GArray) listeners = g_array_new(FALSE, FALSE, sizeof(struct netns_listener));
	int err = netns_list(net->connection, listeners);
	GHashTable *routes = steer_routes_build(listeners, sibling_of, net);

	err = err ?: install_changed(net, routes);
	/* With a place missing, a wildcard could take another program's connections. */
	if (err) {
		g_autoptr(GHashTable) partial = routes;

		routes = g_hash_table_new(NULL, NULL);
		remove_routes(net, partial, routes);
	}
	remove_routes(net, net->routes, routes);
	g_hash_table_unref(net->routes);
	net->routes = routes;
	memset(net->has_sibling, 0, sizeof(net->has_sibling));
	g_hash_table_foreach(routes, note_siblings, net);
	return err;
}

bool steer_net_has_sibling(const struct steer_net *net, unsigned int loop)
{
	return net->has_sibling[loop];
}
