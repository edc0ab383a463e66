/*
 * An evhttp server that knows nothing of loopwatch. It serves common/pages.h.
 *
 * Build with: -levent
 */
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>

#include "common/pages.h"
#include "common/server.h"

static void handle_request(struct evhttp_request *request, void *unused)
{
	char body[16];

	pages_serve(evhttp_request_get_uri(request), body);
	evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s", body);
	evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

int main(void)
{
	struct event_base *base = event_base_new();
	struct evhttp *http = evhttp_new(base);
	int listener = server_listen();

	CHECK(evutil_make_socket_nonblocking(listener));
	CHECK(evhttp_accept_socket(http, listener));
	evhttp_set_gencb(http, handle_request, NULL);
	return event_base_dispatch(base);
}
