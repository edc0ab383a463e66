/* Works out, from a network namespace's listeners, which places may be steered and where to. */
#pragma once

#include <glib.h>
#include <loopwatch_steer.h>

#include "probe/netns.h"

/* False for a listener that no watched loop polls. */
typedef bool steer_sibling_of(uint64_t inode, struct steer_sibling *sibling, void *arg);

/*
 * A table from struct steer_place to struct steer_route, for every place on a port that a watched
 * loop listens on. `listeners` is an array of struct netns_listener.
 */
GHashTable *steer_routes_build(const GArray *listeners, steer_sibling_of *sibling_of, void *arg);
