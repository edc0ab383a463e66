/* Keeps the steering program of one network namespace in step with the listeners there. */
#pragma once

#include "probe/steering.h"

struct steer_net;

/* Fails with -EXDEV where VRFs decide which listener a connection may reach. */
int steer_net_open(const struct steering *steering, int netns_fd, struct steer_net **out);
void steer_net_close(struct steer_net *net); /* takes NULL */

/*
 * Notes that `loop` polls the listener with this inode. Of several loops, the last to say so owns
 * it: that is the new worker after a reload. `fd` is a copy that the caller closes.
 */
int steer_net_add(struct steer_net *net, uint64_t inode, int fd, unsigned int loop);
void steer_net_remove(struct steer_net *net, uint64_t inode, unsigned int loop);
bool steer_net_is_empty(const struct steer_net *net);

/* Lists the namespace's listeners again and updates the routes. On failure there are none. */
int steer_net_refresh(struct steer_net *net);

/* Whether, as of the last refresh, `loop` owns a listener with a sibling that another loop owns. */
bool steer_net_has_sibling(const struct steer_net *net, unsigned int loop);
