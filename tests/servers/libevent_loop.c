/*
 * Serves common/requests.h.
 *
 * Build with: -levent
 */
#include <event2/event.h>

#include "common/requests.h"
#include "common/server.h"

static void on_request(int fd, short events, void *base)
{
	if (requests_serve(fd))
		event_base_once(base, fd, EV_READ, on_request, base, NULL);
}

static void on_connection(int listener, short events, void *base)
{
	event_base_once(base, requests_accept(listener), EV_READ, on_request, base, NULL);
}

int main(void)
{
	struct event_base *base = event_base_new();

	event_add(event_new(base, server_listen(), EV_READ | EV_PERSIST, on_connection, base),
		  NULL);
	return event_base_dispatch(base);
}
