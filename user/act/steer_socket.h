/* Borrows a listener from the process that has it. */
#pragma once

#include "act/action.h"

/* Whether borrowing a socket from this process would change how its traffic is classified. */
bool steer_socket_would_be_reclassified(pid_t pid);

/*
 * A copy of the listener's descriptor, to be closed at once: it would keep a dead worker's listener
 * open, and connections would be lost in its queue. Fails with -ESTALE if the descriptor is no
 * longer that socket, and with -ENOPROTOOPT unless it is a TCP socket with SO_REUSEPORT.
 */
int steer_socket_borrow(const struct action_loop *loop, const struct action_listener *listener);
