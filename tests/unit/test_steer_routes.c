#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <arpa/inet.h>
#include <cmocka.h>

#include "act/steer_routes.h"

#define PORT 80
#define UNWATCHED 100 /* inodes from here on are other programs' */

static const char *const hosts[] = { "0.0.0.0", "10.0.0.1", "::", "fd00::1", "::ffff:10.0.0.1" };

/* A listener's inode is its index in the list, plus UNWATCHED if no loop polls it. */
static bool sibling_of(uint64_t inode, struct steer_sibling *sibling, void *arg)
{
	*sibling = (struct steer_sibling){ .socket = inode, .loop = inode };
	return inode < UNWATCHED;
}

static void add(GArray *listeners, const char *host, bool v6_only, uint32_t device, bool watched)
{
	struct netns_listener listener = { .inode = listeners->len + (watched ? 0 : UNWATCHED),
					   .family = strchr(host, ':') ? AF_INET6 : AF_INET,
					   .port = PORT,
					   .v6_only = v6_only,
					   .device = device };

	assert_int_equal(inet_pton(listener.family, host, listener.address), 1);
	g_array_append_val(listeners, listener);
}

static struct steer_place place_of(const char *host, uint32_t device)
{
	struct steer_place place = { .device = device,
				     .port = PORT,
				     .family = strchr(host, ':') ? AF_INET6 : AF_INET };

	assert_int_equal(inet_pton(place.family, host, place.address), 1);
	return place;
}

/* The four lookups of the steering program. */
static struct steer_route route_for(GHashTable *routes, struct steer_place arrival)
{
	for (unsigned int i = 0; i < 4; i++) {
		struct steer_place place = arrival;
		const struct steer_route *route;

		if (i & 1)
			place.device = 0;
		if (i & 2)
			memset(place.address, 0, sizeof(place.address));
		route = g_hash_table_lookup(routes, &place);
		if (route)
			return *route;
	}
	return (struct steer_route){};
}

/* As the kernel sees it: 2 for this very address, 1 for a wildcard, 0 for no match. */
static int closeness(const struct netns_listener *listener, const struct steer_place *arrival)
{
	uint32_t mapped[4] = { 0, 0, htonl(0xffff), arrival->address[0] };
	static const uint32_t any[4];
	bool crosses = listener->family != arrival->family;

	if ((listener->device && listener->device != arrival->device) ||
	    (crosses && (listener->family == AF_INET || listener->v6_only)))
		return 0;
	if (!memcmp(listener->address, crosses ? mapped : arrival->address, sizeof(any)))
		return 2;
	return !memcmp(listener->address, any, sizeof(any));
}

static bool same_group(const struct netns_listener *a, const struct netns_listener *b)
{
	return a->family == b->family && a->v6_only == b->v6_only && a->device == b->device &&
	       !memcmp(a->address, b->address, sizeof(a->address));
}

static unsigned int check_arrival(const GArray *listeners, GHashTable *routes,
				  struct steer_place arrival, bool device_is_known)
{
	const struct netns_listener *list = (const struct netns_listener *)listeners->data;
	struct steer_place seen = arrival;
	struct steer_route route;

	if (!device_is_known)
		seen.device = STEER_UNKNOWN_DEVICE;
	route = route_for(routes, seen);
	for (unsigned int i = 0; i < route.count; i++) {
		const struct netns_listener *chosen = &list[route.siblings[i].socket];

		assert_true(closeness(chosen, &arrival));
		for (unsigned int j = 0; j < listeners->len; j++)
			assert_true(same_group(&list[j], chosen) ||
				    closeness(&list[j], &arrival) < closeness(chosen, &arrival));
	}
	return route.count;
}

static void a_route_only_leads_to_the_group_that_the_kernel_must_choose(void **state)
{
	static const char *const arrivals[] = { "10.0.0.1", "10.0.0.2", "fd00::1", "fd00::2" };
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	unsigned int steered = 0;

	for (unsigned int round = 0; round < 5000; round++) {
		g_autoptr(GArray) listeners = g_array_new(0, 0, sizeof(struct netns_listener));
		g_autoptr(GHashTable) routes = NULL;

		for (int left = g_rand_int_range(rand, 1, 7); left > 0; left--) {
			const char *host = hosts[g_rand_int_range(rand, 0, G_N_ELEMENTS(hosts))];
			int device = g_rand_int_range(rand, -2, 3);

			add(listeners, host, g_str_equal(host, "::") && g_rand_boolean(rand),
			    MAX(device, 0), g_rand_int_range(rand, 0, 4));
		}
		routes = steer_routes_build(listeners, sibling_of, NULL);
		for (unsigned int i = 0; i < 2 * G_N_ELEMENTS(arrivals); i++)
			steered += check_arrival(listeners, routes,
						 place_of(arrivals[i / 2], 1 + i % 2), round % 2);
	}
	assert_true(steered > 5000);
}

static void a_dual_stack_group_is_routed_in_both_families(void **state)
{
	g_autoptr(GArray) listeners = g_array_new(0, 0, sizeof(struct netns_listener));
	g_autoptr(GHashTable) routes = NULL;

	add(listeners, "::", false, 0, true);
	add(listeners, "::", false, 0, true);
	add(listeners, "::", false, 0, false);
	add(listeners, "10.0.0.1", false, 0, false);
	routes = steer_routes_build(listeners, sibling_of, NULL);
	assert_int_equal(route_for(routes, place_of("fd00::1", 1)).count, 2);
	assert_int_equal(route_for(routes, place_of("10.0.0.2", 1)).count, 2);
	assert_int_equal(route_for(routes, place_of("10.0.0.1", 1)).count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_route_only_leads_to_the_group_that_the_kernel_must_choose),
		cmocka_unit_test(a_dual_stack_group_is_routed_in_both_families),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
