/*
 * Serves common/requests.h.
 *
 * Build with: -lev
 */
#include <ev.h>
#include <stdint.h>

#include "common/requests.h"
#include "common/server.h"

static void on_request(int events, void *fd)
{
	if (requests_serve((intptr_t)fd))
		ev_once(EV_DEFAULT, (intptr_t)fd, EV_READ, -1, on_request, fd);
}

static void on_connection(struct ev_loop *loop, ev_io *listener, int events)
{
	intptr_t fd = requests_accept(listener->fd);

	ev_once(loop, fd, EV_READ, -1, on_request, (void *)fd);
}

int main(void)
{
	ev_io listener;

	ev_io_init(&listener, on_connection, server_listen(), EV_READ);
	ev_io_start(EV_DEFAULT, &listener);
	return ev_run(EV_DEFAULT, 0);
}
