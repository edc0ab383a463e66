/*
 * Gives new TCP connections to the healthy listeners of a SO_REUSEPORT group while one of its loops
 * is stalled. Every path returns SK_PASS: unless a socket was assigned, the kernel then chooses.
 */
#include <linux/bpf.h>
#include <linux/in.h>
#include <loopwatch_steer.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define AF_INET 2
#define NO_SOCKET STEER_SOCKETS

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct sock {
	__u32 sk_ack_backlog;
	__u32 sk_max_ack_backlog;
} __attribute__((preserve_access_index));

struct bpf_sk_lookup___with_device {
	__u32 ingress_ifindex;
} __attribute__((preserve_access_index));

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct steer_board);
} steer_board SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, STEER_ROUTES);
	__type(key, struct steer_place);
	__type(value, struct steer_route);
} steer_routes SEC(".maps");

/* Holds no socket open: the kernel takes one out when it is closed. */
struct {
	__uint(type, BPF_MAP_TYPE_SOCKMAP);
	__uint(max_entries, STEER_SOCKETS);
	__type(key, __u32);
	__type(value, __u64);
} steer_sockets SEC(".maps");

struct search {
	__u64 now_ns;
	__u32 first; /* the sibling to start from */
	__u32 socket; /* the best so far */
	__u32 queued; /* on that one */
	bool needed;
	bool steered;
};

static __always_inline struct steer_loop *board_loop(__u32 index)
{
	__u32 zero = 0;
	struct steer_board *board = bpf_map_lookup_elem(&steer_board, &zero);

	return board ? &board->loops[index % STEER_LOOPS] : NULL;
}

static __always_inline struct steer_loop *if_stalled(const struct search *search,
						     struct steer_sibling sibling)
{
	struct steer_loop *loop = board_loop(sibling.loop);

	return loop && loop->stalled_until_ns > search->now_ns ? loop : NULL;
}

/*
 * Calls `step` for each sibling until it returns true. Steps are global functions, which the
 * verifier walks once, and whose pointers it takes for possibly NULL.
 */
static __always_inline void each_sibling(int (*step)(__u32, struct steer_route *, struct search *),
					 struct steer_route *route, struct search *search)
{
	for (__u32 i = 0; i < STEER_SIBLINGS && i < route->count; i++)
		if (step(i, route, search))
			break;
}

__noinline int find_stalled(__u32 index, struct steer_route *route, struct search *search)
{
	if (!route || !search || !if_stalled(search, route->siblings[index % STEER_SIBLINGS]))
		return false;
	search->needed = true;
	return true;
}

/*
 * Prefers the shortest accept queue and never takes a full one. That also passes over a sibling
 * that is stopped, has ceased to accept, or has stalled and is not yet flagged.
 */
__noinline int find_healthy(__u32 index, struct steer_route *route, struct search *search)
{
	struct steer_sibling sibling;
	struct bpf_sock *listener;
	const struct sock *sock;
	__u32 socket;

	if (!route || !search)
		return true;
	sibling = route->siblings[(search->first + index) % route->count % STEER_SIBLINGS];
	socket = sibling.socket;
	listener =
		if_stalled(search, sibling) ? NULL : bpf_map_lookup_elem(&steer_sockets, &socket);
	if (!listener)
		return false;
	sock = (const struct sock *)bpf_skc_to_tcp_sock(listener);
	if (sock && sock->sk_ack_backlog <= sock->sk_max_ack_backlog &&
	    sock->sk_ack_backlog < search->queued) {
		search->socket = socket;
		search->queued = sock->sk_ack_backlog;
	}
	bpf_sk_release(listener);
	return !search->queued;
}

__noinline int tally(__u32 index, struct steer_route *route, struct search *search)
{
	struct steer_tally *latest;
	struct steer_loop *loop;

	if (!route || !search)
		return true;
	loop = if_stalled(search, route->siblings[index % STEER_SIBLINGS]);
	if (loop) {
		latest = &loop->tallies[loop->stalls % STEER_TALLIES];
		__sync_fetch_and_add(search->steered ? &latest->steered : &latest->stranded, 1);
	}
	return false;
}

static __always_inline struct steer_route *route_by_device(const struct bpf_sk_lookup *ctx,
							   struct steer_place *place)
{
	const struct bpf_sk_lookup___with_device *newer = (const void *)ctx;
	struct steer_route *route;

	place->device = bpf_core_field_exists(newer->ingress_ifindex) ? newer->ingress_ifindex :
									STEER_UNKNOWN_DEVICE;
	route = bpf_map_lookup_elem(&steer_routes, place);
	if (route)
		return route;
	place->device = 0;
	return bpf_map_lookup_elem(&steer_routes, place);
}

/* In the kernel's own order: listeners on this very address hide those on any. */
static __always_inline struct steer_route *find_route(const struct bpf_sk_lookup *ctx,
						      struct steer_place *place)
{
	struct steer_route *route;

	place->family = ctx->family;
	place->port = ctx->local_port;
	place->address[0] = ctx->local_ip4 | ctx->local_ip6[0];
	place->address[1] = ctx->local_ip6[1];
	place->address[2] = ctx->local_ip6[2];
	place->address[3] = ctx->local_ip6[3];
	route = route_by_device(ctx, place);
	if (route)
		return route;
	__builtin_memset(place->address, 0, sizeof(place->address));
	return route_by_device(ctx, place);
}

/* Maps change while this runs, so only the socket itself can say that it serves the place. */
static __always_inline bool listens_at(const struct bpf_sock *listener,
				       const struct steer_place *place)
{
	__u32 v4_differs = listener->src_ip4 ^ place->address[0];
	__u32 v6_differs = 0;

#pragma unroll
	for (int i = 0; i < 4; i++)
		v6_differs |= listener->src_ip6[i] ^ place->address[i];
	return listener->src_port == place->port && listener->bound_dev_if == place->device &&
	       !(place->family == AF_INET ? v4_differs : v6_differs);
}

static __always_inline bool assign(struct bpf_sk_lookup *ctx, __u32 socket,
				   const struct steer_place *place)
{
	struct bpf_sock *listener = bpf_map_lookup_elem(&steer_sockets, &socket);
	bool assigned;

	if (!listener)
		return false;
	/* Fails on the wrong family, or if another program has chosen already. */
	assigned = listens_at(listener, place) &&
		   !bpf_sk_assign(ctx, listener, BPF_SK_LOOKUP_F_NO_REUSEPORT);
	bpf_sk_release(listener);
	return assigned;
}

static __always_inline void steer_connection(struct bpf_sk_lookup *ctx)
{
	struct search search = { .socket = NO_SOCKET, .queued = -1 };
	struct steer_place place = {};
	struct steer_route *route = find_route(ctx, &place);

	if (!route)
		return;
	search.now_ns = bpf_ktime_get_ns();
	each_sibling(find_stalled, route, &search);
	if (!search.needed)
		return;
	search.first = bpf_get_prandom_u32() % route->count;
	each_sibling(find_healthy, route, &search);
	search.steered = assign(ctx, search.socket, &place);
	each_sibling(tally, route, &search);
}

SEC("sk_lookup")
int steer(struct bpf_sk_lookup *ctx)
{
	__u32 zero = 0;
	struct steer_board *board = bpf_map_lookup_elem(&steer_board, &zero);

	if (board && board->stalled && ctx->protocol == IPPROTO_TCP)
		steer_connection(ctx);
	return SK_PASS;
}
