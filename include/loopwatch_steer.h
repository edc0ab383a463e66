/* The layouts that the steering program shares with user space. */
#pragma once

#include <linux/types.h>

#define STEER_LOOPS 1024
#define STEER_SOCKETS 8192 /* in one network namespace */
#define STEER_ROUTES (4 * STEER_SOCKETS)
#define STEER_SIBLINGS 512
#define STEER_TALLIES 8
/* Before Linux 5.17 the program is not told a connection's device. */
#define STEER_UNKNOWN_DEVICE 0xffffffff

/* What became of the connections that arrived during one stall. */
struct steer_tally {
	__u64 stall;
	__u32 steered;
	__u32 stranded; /* no sibling could take them */
};

struct steer_loop {
	/* 0 while it is healthy. A lease, so that steering ends if loopwatch is stopped. */
	__u64 stalled_until_ns;
	__u64 stalls; /* the latest one's tally is this modulo STEER_TALLIES */
	struct steer_tally tallies[STEER_TALLIES];
};

/* One for all network namespaces, mapped into loopwatch. */
struct steer_board {
	__u64 stalled; /* how many loops are */
	struct steer_loop loops[STEER_LOOPS];
};

/* Where a connection arrives. An address or a device of 0 stands for any. */
struct steer_place {
	__u32 address[4]; /* in network order; IPv4 uses the first word */
	__u32 device;
	__u16 port;
	__u16 family;
};

struct steer_sibling {
	__u16 socket; /* its index in the socket map */
	__u16 loop; /* the index on the board of the loop that polls it */
};

/* The listeners that serve a place. With none, the place is left to the kernel. */
struct steer_route {
	__u32 count;
	struct steer_sibling siblings[STEER_SIBLINGS];
};

_Static_assert(sizeof(struct steer_board) == 8 + 144 * STEER_LOOPS, "shared layout");
_Static_assert(sizeof(struct steer_place) == 24, "a hash key has no padding");
_Static_assert(sizeof(struct steer_route) == 4 + 4 * STEER_SIBLINGS, "shared layout");
