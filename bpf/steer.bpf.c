/*
 * Gives new TCP connections to the healthy listeners of a SO_REUSEPORT group while one of its loops
 * is stalled. Every path returns SK_PASS: unless a socket was assigned, the kernel then chooses.
 */
#include <linux/bpf.h>
#include <linux/in.h>
#include <loopwatch_steer.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#define AF_INET 2
#define NO_SOCKET STEER_SOCKETS

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct sock {
	__u32 sk_ack_backlog;
	__u32 sk_max_ack_backlog;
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
	struct steer_board *board;
	const struct steer_route *route;
	__u64 now_ns;
	__u32 first; /* the sibling to start from */
	__u32 socket; /* the best so far */
	__u32 queued; /* on that one */
	bool needed;
	bool steered;
};

static __always_inline struct steer_sibling sibling_at(const struct search *search, __u32 index)
{
	return search->route->siblings[index % STEER_SIBLINGS];
}

static __always_inline struct steer_loop *loop_of(const struct search *search,
						  struct steer_sibling sibling)
{
	return &search->board->loops[sibling.loop % STEER_LOOPS];
}

static __always_inline bool is_stalled(const struct search *search, struct steer_sibling sibling)
{
	return loop_of(search, sibling)->stalled_until_ns > search->now_ns;
}

static long find_stalled(__u32 index, struct search *search)
{
	if (!is_stalled(search, sibling_at(search, index)))
		return 0;
	search->needed = true;
	return 1;
}

/*
 * Prefers the shortest accept queue and never takes a full one. That also passes over a sibling
 * that is stopped, has ceased to accept, or has stalled and is not yet flagged.
 */
static long find_healthy(__u32 step, struct search *search)
{
	struct steer_sibling sibling =
		sibling_at(search, (search->first + step) % search->route->count);
	__u32 socket = sibling.socket;
	struct bpf_sock *listener;
	const struct sock *sock;

	if (is_stalled(search, sibling))
		return 0;
	listener = bpf_map_lookup_elem(&steer_sockets, &socket);
	if (!listener)
		return 0;
	sock = (const struct sock *)bpf_skc_to_tcp_sock(listener);
	if (sock && sock->sk_ack_backlog <= sock->sk_max_ack_backlog &&
	    sock->sk_ack_backlog < search->queued) {
		search->socket = socket;
		search->queued = sock->sk_ack_backlog;
	}
	bpf_sk_release(listener);
	return search->queued ? 0 : 1;
}

static long tally(__u32 index, struct search *search)
{
	struct steer_sibling sibling = sibling_at(search, index);
	struct steer_loop *loop = loop_of(search, sibling);
	struct steer_tally *latest = &loop->tallies[loop->stalls % STEER_TALLIES];

	if (is_stalled(search, sibling))
		__sync_fetch_and_add(search->steered ? &latest->steered : &latest->stranded, 1);
	return 0;
}

static __always_inline struct steer_route *route_by_device(const struct bpf_sk_lookup *ctx,
							   struct steer_place *place)
{
	struct steer_route *route;

	place->device = ctx->ingress_ifindex;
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

static __always_inline void steer_connection(struct bpf_sk_lookup *ctx, struct steer_board *board)
{
	struct search search = { .board = board, .socket = NO_SOCKET, .queued = -1 };
	struct steer_place place = {};

	search.route = find_route(ctx, &place);
	if (!search.route)
		return;
	search.now_ns = bpf_ktime_get_ns();
	bpf_loop(search.route->count, find_stalled, &search, 0);
	if (!search.needed)
		return;
	search.first = bpf_get_prandom_u32() % search.route->count;
	bpf_loop(search.route->count, find_healthy, &search, 0);
	search.steered = assign(ctx, search.socket, &place);
	bpf_loop(search.route->count, tally, &search, 0);
}

SEC("sk_lookup")
int steer(struct bpf_sk_lookup *ctx)
{
	__u32 zero = 0;
	struct steer_board *board = bpf_map_lookup_elem(&steer_board, &zero);

	if (board && board->stalled && ctx->protocol == IPPROTO_TCP)
		steer_connection(ctx, board);
	return SK_PASS;
}
