/* Loads the steering program, once for each network namespace. Nothing of it outlives loopwatch. */
#pragma once

#include <loopwatch_steer.h>
#include <stdbool.h>
#include <stdint.h>

struct steering;
struct steering_link;

/* Fails if this kernel or these privileges cannot run the program. */
int steering_open(struct steering **out);
void steering_close(struct steering *steering); /* takes NULL */

/*
 * Mark a loop, numbered below STEER_LOOPS, as stalled or healthy. They make no system call and take
 * no lock. The mark lapses unless it is renewed within a second.
 */
void steering_avoid(struct steering *steering, unsigned int loop, uint64_t stall);
void steering_restore(struct steering *steering, unsigned int loop);
/* False unless `stall` is one of the last few that were marked for the loop. */
bool steering_tally(const struct steering *steering, unsigned int loop, uint64_t stall,
		    struct steer_tally *tally);

int steering_attach(const struct steering *steering, int netns_fd, struct steering_link **out);
void steering_detach(struct steering_link *link); /* takes NULL */

/* Returns the socket's index, or -errno. The caller closes `fd`; the map keeps nothing open. */
int steering_add_socket(struct steering_link *link, int fd);
void steering_remove_socket(struct steering_link *link, unsigned int socket);

/* A `route` of NULL removes the place. */
int steering_set_route(struct steering_link *link, const struct steer_place *place,
		       const struct steer_route *route);
