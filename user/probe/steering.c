#include "probe/steering.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <glib.h>
#include <steer.skel.h>
#include <sys/mman.h>

#include "base/clock.h"

#define LEASE_NS NS_PER_S

struct steering {
	struct steer_bpf *trial; /* never attached; it owns the board */
	struct steer_board *board;
};

struct steering_link {
	struct steer_bpf *bpf;
	bool taken[STEER_SOCKETS];
};

/* With `board_fd` -1, makes a new board. */
static int load(int board_fd, struct steer_bpf **bpf)
{
	*bpf = steer_bpf__open();
	if (!*bpf)
		return -errno;
	if (board_fd >= 0 && bpf_map__reuse_fd((*bpf)->maps.steer_board, board_fd))
		return -errno;
	return steer_bpf__load(*bpf);
}

static int board_fd(const struct steering *steering)
{
	return bpf_map__fd(steering->trial->maps.steer_board);
}

static int map_board(struct steering *steering)
{
	void *board = mmap(NULL, sizeof(*steering->board), PROT_READ | PROT_WRITE, MAP_SHARED,
			   board_fd(steering), 0);

	if (board == MAP_FAILED)
		return -errno;
	steering->board = board;
	return 0;
}

int steering_open(struct steering **out)
{
	struct steering *steering = g_new0(struct steering, 1);
	int err = load(-1, &steering->trial) ?: map_board(steering);

	if (err)
		steering_close(steering);
	else
		*out = steering;
	return err;
}

void steering_close(struct steering *steering)
{
	if (!steering)
		return;
	if (steering->board)
		munmap(steering->board, sizeof(*steering->board));
	steer_bpf__destroy(steering->trial);
	g_free(steering);
}

static void begin_tally(struct steer_loop *loop, uint64_t stall)
{
	struct steer_tally *tally = &loop->tallies[(loop->stalls + 1) % STEER_TALLIES];

	/* The id goes first, so that a reader who sees the counts reset sees that too. */
	__atomic_store_n(&tally->stall, stall, __ATOMIC_SEQ_CST);
	__atomic_store_n(&tally->steered, 0, __ATOMIC_SEQ_CST);
	__atomic_store_n(&tally->stranded, 0, __ATOMIC_SEQ_CST);
	__atomic_add_fetch(&loop->stalls, 1, __ATOMIC_SEQ_CST);
}

void steering_avoid(struct steering *steering, unsigned int loop, uint64_t stall)
{
	struct steer_loop *entry = &steering->board->loops[loop];

	if (!entry->stalls || entry->tallies[entry->stalls % STEER_TALLIES].stall != stall)
		begin_tally(entry, stall);
	if (!__atomic_exchange_n(&entry->stalled_until_ns, clock_now_ns() + LEASE_NS,
				 __ATOMIC_SEQ_CST))
		__atomic_add_fetch(&steering->board->stalled, 1, __ATOMIC_SEQ_CST);
}

void steering_restore(struct steering *steering, unsigned int loop)
{
	struct steer_loop *entry = &steering->board->loops[loop];

	if (__atomic_exchange_n(&entry->stalled_until_ns, 0, __ATOMIC_SEQ_CST))
		__atomic_sub_fetch(&steering->board->stalled, 1, __ATOMIC_SEQ_CST);
}

bool steering_tally(const struct steering *steering, unsigned int loop, uint64_t stall,
		    struct steer_tally *tally)
{
	for (unsigned int i = 0; i < STEER_TALLIES; i++) {
		const struct steer_tally *shared = &steering->board->loops[loop].tallies[i];

		tally->steered = __atomic_load_n(&shared->steered, __ATOMIC_SEQ_CST);
		tally->stranded = __atomic_load_n(&shared->stranded, __ATOMIC_SEQ_CST);
		tally->stall = __atomic_load_n(&shared->stall, __ATOMIC_SEQ_CST);
		if (tally->stall == stall)
			return true;
	}
	return false;
}

static int attach(struct steer_bpf *bpf, int netns_fd)
{
	bpf->links.steer = bpf_program__attach_netns(bpf->progs.steer, netns_fd);
	return bpf->links.steer ? 0 : -errno;
}

int steering_attach(const struct steering *steering, int netns_fd, struct steering_link **out)
{
	struct steering_link *link = g_new0(struct steering_link, 1);
	int err = load(board_fd(steering), &link->bpf) ?: attach(link->bpf, netns_fd);

	if (err)
		steering_detach(link);
	else
		*out = link;
	return err;
}

void steering_detach(struct steering_link *link)
{
	if (!link)
		return;
	steer_bpf__destroy(link->bpf);
	g_free(link);
}

int steering_add_socket(struct steering_link *link, int fd)
{
	const bool *vacant = memchr(link->taken, false, sizeof(link->taken));
	uint64_t value = fd;
	uint32_t socket;

	if (!vacant)
		return -ENOSPC;
	socket = vacant - link->taken;
	if (bpf_map_update_elem(bpf_map__fd(link->bpf->maps.steer_sockets), &socket, &value,
				BPF_ANY))
		return -errno;
	link->taken[socket] = true;
	return socket;
}

void steering_remove_socket(struct steering_link *link, unsigned int socket)
{
	bpf_map_delete_elem(bpf_map__fd(link->bpf->maps.steer_sockets), &socket);
	link->taken[socket] = false;
}

int steering_set_route(struct steering_link *link, const struct steer_place *place,
		       const struct steer_route *route)
{
	int fd = bpf_map__fd(link->bpf->maps.steer_routes);

	return route ? bpf_map_update_elem(fd, place, route, BPF_ANY) :
		       bpf_map_delete_elem(fd, place);
}
