/*
 * An evhttp proxy, with an upstream connection and an evdns lookup for each request.
 * Usage: evhttp_proxy UPSTREAM_PORT
 *
 * For /WHEN/MS/PATH it fetches /PATH, and stalls for MS in the callback that WHEN names: request,
 * header, chunk, response or complete. It is its own name server. /pending counts the requests
 * that it has taken and not yet been done with.
 *
 * Build with: -levent
 */
#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/dns.h>
#include <event2/dns_struct.h>
#include <event2/event.h>
#include <event2/http.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/order.h"
#include "common/server.h"

#define UPSTREAM_TIMEOUT_S 2

struct exchange {
	struct evhttp_request *downstream;
	struct evhttp_connection *upstream;
	char when[16];
	char ms[16];
	struct order_tree tree;
};

static struct event_base *base;
static struct evdns_base *resolver;
static int upstream_port;
static atomic_int pending;

static void reach(struct exchange *exchange, const char *stage)
{
	order_enter(&exchange->tree);
	if (!strcmp(exchange->when, stage))
		server_sleep_ms(server_number(exchange->ms));
	order_leave(&exchange->tree);
}

static void finish(evutil_socket_t fd, short what, void *arg)
{
	struct exchange *exchange = arg;

	reach(exchange, "complete");
	evhttp_connection_free(exchange->upstream);
	free(exchange);
	pending--;
}

static int on_header(struct evhttp_request *upstream, void *exchange)
{
	reach(exchange, "header");
	return 0;
}

static void on_chunk(struct evhttp_request *upstream, void *arg)
{
	struct exchange *exchange = arg;

	reach(exchange, "chunk");
	evbuffer_add_buffer(evhttp_request_get_output_buffer(exchange->downstream),
			    evhttp_request_get_input_buffer(upstream));
}

static void on_response(struct evhttp_request *upstream, void *arg)
{
	struct exchange *exchange = arg;
	int status = upstream ? evhttp_request_get_response_code(upstream) : 0;

	reach(exchange, "response");
	evhttp_send_reply(exchange->downstream, status ? status : 504, "Proxied", NULL);
	CHECK(event_base_once(base, -1, EV_TIMEOUT, finish, exchange, NULL));
}

static void on_request(struct evhttp_request *downstream, void *unused)
{
	struct exchange *exchange = calloc(1, sizeof(*exchange));
	struct evhttp_request *upstream = evhttp_request_new(on_response, exchange);
	char path[256] = "/";

	pending++;
	exchange->downstream = downstream;
	sscanf(evhttp_request_get_uri(downstream), "/%15[^/]/%15[^/]%255s", exchange->when,
	       exchange->ms, path);
	exchange->upstream =
		evhttp_connection_base_new(base, resolver, "upstream.test", upstream_port);
	evhttp_connection_set_family(exchange->upstream, AF_INET);
	evhttp_connection_set_timeout(exchange->upstream, UPSTREAM_TIMEOUT_S);
	evhttp_request_set_header_cb(upstream, on_header);
	evhttp_request_set_chunked_cb(upstream, on_chunk);
	CHECK(evhttp_make_request(exchange->upstream, upstream, EVHTTP_REQ_GET, path));
	reach(exchange, "request");
}

static void on_pending(struct evhttp_request *request, void *unused)
{
	evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%d", pending);
	evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void on_question(struct evdns_server_request *request, void *unused)
{
	in_addr_t loopback = htonl(INADDR_LOOPBACK);

	CHECK(evdns_server_request_add_a_reply(request, request->questions[0]->name, 1, &loopback,
					       0));
	CHECK(evdns_server_request_respond(request, 0));
}

static void start_name_server(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = CHECK(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0));
	socklen_t size = sizeof(address);

	CHECK(bind(fd, (struct sockaddr *)&address, size));
	CHECK(getsockname(fd, (struct sockaddr *)&address, &size));
	evdns_add_server_port_with_base(base, fd, 0, on_question, NULL);
	resolver = evdns_base_new(base, 0);
	CHECK(evdns_base_nameserver_sockaddr_add(resolver, (struct sockaddr *)&address, size, 0));
}

int main(int argc, char **argv)
{
	struct evhttp *http;
	int listener = server_listen();

	upstream_port = server_number(argv[argc - 1]);
	base = event_base_new();
	http = evhttp_new(base);
	start_name_server();
	evhttp_set_timeout(http, 60);
	evhttp_set_gencb(http, on_request, NULL);
	CHECK(evhttp_set_cb(http, "/pending", on_pending, NULL));
	CHECK(evutil_make_socket_nonblocking(listener));
	CHECK(evhttp_accept_socket(http, listener));
	return event_base_dispatch(base);
}
