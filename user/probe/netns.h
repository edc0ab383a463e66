/* Lists the TCP listeners of any network namespace, without touching them. */
#pragma once

#include <glib.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct netns_listener {
	uint64_t inode;
	int family;
	uint32_t address[4]; /* in network order; IPv4 uses the first word, and the rest are 0 */
	uint16_t port;
	bool v6_only;
	uint32_t device; /* the index of the one it is bound to, or 0 */
};

/*
 * A socket to ask about the namespace that `netns_fd` refers to, or -errno. It keeps the namespace
 * alive until it is closed. Another namespace than our own takes CAP_SYS_ADMIN.
 */
int netns_connect(int netns_fd);

/* Appends to `listeners`, an array of struct netns_listener. */
int netns_list(int connection, GArray *listeners);

/* Whether the namespace routes by VRF, which keeps listeners from connections that match them. */
bool netns_has_vrf(int netns_fd);
