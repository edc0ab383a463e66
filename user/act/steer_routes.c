#include "act/steer_routes.h"

/* What the listeners at one place have in common, if they are one SO_REUSEPORT group. */
struct claim {
	struct steer_route route; /* first, so that the table's users see a route */
	int family;
	bool v6_only;
	bool contested;
};

static guint place_hash(const void *key)
{
	const struct steer_place *place = key;

	return place->port * 31 + place->address[0] + place->address[3];
}

static gboolean place_equal(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct steer_place));
}

static void claim_place(GHashTable *claims, const struct steer_place *place,
			const struct netns_listener *listener, const struct steer_sibling *sibling)
{
	struct claim *claim = g_hash_table_lookup(claims, place);

	if (!claim) {
		claim = g_new0(struct claim, 1);
		claim->family = listener->family;
		claim->v6_only = listener->v6_only;
		g_hash_table_insert(claims, g_memdup2(place, sizeof(*place)), claim);
	}
	claim->contested |=
		claim->family != listener->family || claim->v6_only != listener->v6_only;
	if (sibling && claim->route.count < STEER_SIBLINGS)
		claim->route.siblings[claim->route.count++] = *sibling;
}

/* A connection from an unknown device may be a bound listener's, so it is left to the kernel. */
static void claim_devices(GHashTable *claims, struct steer_place place,
			  const struct netns_listener *listener,
			  const struct steer_sibling *sibling)
{
	claim_place(claims, &place, listener, sibling);
	place.device = STEER_UNKNOWN_DEVICE;
	if (listener->device)
		claim_place(claims, &place, listener, NULL);
}

/* An IPv6 listener also takes IPv4 if it is dual-stack, and only that if its address is mapped. */
static void claim_places(GHashTable *claims, const struct netns_listener *listener,
			 const struct steer_sibling *sibling)
{
	struct steer_place place = { .device = listener->device,
				     .port = listener->port,
				     .family = listener->family };
	bool v6 = listener->family == AF_INET6;
	struct in6_addr address;

	memcpy(&address, listener->address, sizeof(address));
	memcpy(place.address, listener->address, sizeof(place.address));
	if (v6 && IN6_IS_ADDR_V4MAPPED(&address)) {
		memset(place.address, 0, sizeof(place.address));
		place.address[0] = listener->address[3];
		place.family = AF_INET;
	}
	claim_devices(claims, place, listener, sibling);
	if (v6 && IN6_IS_ADDR_UNSPECIFIED(&address) && !listener->v6_only) {
		place.family = AF_INET;
		claim_devices(claims, place, listener, sibling);
	}
}

/*
 * Between groups on one address the kernel takes the first that it meets, so their order decides,
 * and that cannot be seen from here. Such places are left to it.
 */
static void yield_if_contested(void *key, void *value, void *claims)
{
	struct steer_place any_device = *(const struct steer_place *)key;
	struct claim *claim = value;

	if (any_device.device) {
		any_device.device = 0;
		claim->contested |= g_hash_table_contains(claims, &any_device);
	}
	if (claim->contested)
		claim->route = (struct steer_route){};
}

GHashTable *steer_routes_build(const GArray *listeners, steer_sibling_of *sibling_of, void *arg)
{
	const struct netns_listener *list = (const struct netns_listener *)listeners->data;
	GHashTable *claims = g_hash_table_new_full(place_hash, place_equal, g_free, g_free);
	g_autoptr(GHashTable) ports = g_hash_table_new(NULL, NULL);
	struct steer_sibling sibling;

	for (unsigned int i = 0; i < listeners->len; i++) {
		if (sibling_of(list[i].inode, &sibling, arg))
			g_hash_table_add(ports, GUINT_TO_POINTER(list[i].port));
	}
	/* Other programs' listeners claim their places too, or a wildcard would take them over. */
	for (unsigned int i = 0; i < listeners->len; i++) {
		if (g_hash_table_contains(ports, GUINT_TO_POINTER(list[i].port)))
			claim_places(claims, &list[i],
				     sibling_of(list[i].inode, &sibling, arg) ? &sibling : NULL);
	}
	g_hash_table_foreach(claims, yield_if_contested, claims);
	return claims;
}
