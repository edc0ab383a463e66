#include "output/metrics/metrics.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netdb.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/parse.h"
#include "base/thread.h"
#include "output/metrics/counters.h"

#define IDLE_TIMEOUT_S 10
#define MAX_REQUEST_BYTES 16384
/* Each connection has an event and a timer. The descriptors are needed for watching. */
#define MAX_EVENTS 64
#define REST_US 100000

struct metrics {
	struct counters *counters;
	struct event_base *base;
	struct evhttp *http;
	struct evconnlistener *listener; /* owned by `http` */
	int stop_fd;
	pthread_t thread;
};

static void reply(struct evhttp_request *request, int status, const char *type, const char *text)
{
	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
	if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
		evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
	evhttp_send_reply(request, status, NULL, NULL);
}

static void serve_metrics(struct evhttp_request *request, void *counters)
{
	g_autofree struct snapshot *snapshot = counters_snapshot(counters);
	g_autofree char *page = snapshot_render(snapshot, clock_now_ns());

	reply(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", page);
}

static void serve_the_rest(struct evhttp_request *request, void *arg)
{
	reply(request, HTTP_NOTFOUND, "text/plain", "The metrics are at /metrics.\n");
}

static bool is_crowded(struct evconnlistener *listener)
{
	return event_base_get_num_events(evconnlistener_get_base(listener),
					 EVENT_BASE_COUNT_ADDED) >= MAX_EVENTS;
}

static void rest(struct evconnlistener *listener, void *arg);

static void resume(evutil_socket_t fd, short what, void *listener)
{
	if (is_crowded(listener))
		rest(listener, NULL);
	else
		evconnlistener_enable(listener);
}

/* Leaves new connections in the kernel's queue for a while. */
static void rest(struct evconnlistener *listener, void *arg)
{
	evconnlistener_disable(listener);
	event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume, listener,
			&(struct timeval){ .tv_usec = REST_US });
}

/* The only hook that evhttp calls for a new connection. NULL leaves the connection to evhttp. */
static struct bufferevent *limit_connections(struct event_base *base, void *listener)
{
	if (is_crowded(listener))
		rest(listener, NULL);
	return NULL;
}

static void stop(evutil_socket_t fd, short what, void *base)
{
	event_base_loopbreak(base);
}

static void *serve(void *base)
{
	event_base_dispatch(base);
	return NULL;
}

static const struct addrinfo *prefer_ipv4(const struct addrinfo *list)
{
	for (const struct addrinfo *info = list; info; info = info->ai_next)
		if (info->ai_family == AF_INET)
			return info;
	return list;
}

static int listen_on(struct metrics *metrics, const char *address)
{
	const struct addrinfo *info;
	g_autofree char *host = NULL;
	struct addrinfo *list;
	unsigned int port;
	char service[8];
	int err;

	if (parse_address(address, &host, &port))
		return diag_error(-EINVAL, "%s is no address. Give a port.", address);
	g_snprintf(service, sizeof(service), "%u", port);
	err = getaddrinfo(host, service, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &list);
	if (err)
		return diag_error(-EINVAL, "cannot serve metrics on %s: %s. Give an IP address.",
				  address, gai_strerror(err));
	info = prefer_ipv4(list);
	metrics->listener = evconnlistener_new_bind(metrics->base, NULL, NULL,
						    LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC |
							    LEV_OPT_REUSEABLE,
						    -1, info->ai_addr, info->ai_addrlen);
	if (!metrics->listener)
		err = diag_error(-EADDRNOTAVAIL,
				 "cannot serve metrics on %s: %m. Give another address or port.",
				 address);
	freeaddrinfo(list);
	return err;
}

static int start(struct metrics *metrics)
{
	struct evhttp *http = metrics->http;

	evhttp_bind_listener(http, metrics->listener);
	evconnlistener_set_error_cb(metrics->listener, rest);
	evhttp_set_bevcb(http, limit_connections, metrics->listener);
	evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_timeout(http, IDLE_TIMEOUT_S);
	evhttp_set_max_headers_size(http, MAX_REQUEST_BYTES);
	evhttp_set_max_body_size(http, 0);
	evhttp_set_cb(http, "/metrics", serve_metrics, metrics->counters);
	evhttp_set_gencb(http, serve_the_rest, NULL);
	event_base_once(metrics->base, metrics->stop_fd, EV_READ, stop, metrics->base, NULL);
	return thread_start(&metrics->thread, "metrics", serve, metrics->base);
}

int metrics_open(const char *address, struct metrics **out)
{
	struct metrics *metrics = g_new0(struct metrics, 1);
	int err;

	metrics->counters = counters_new();
	metrics->stop_fd = eventfd(0, EFD_CLOEXEC);
	metrics->base = metrics->stop_fd < 0 ? NULL : event_base_new();
	metrics->http = metrics->base ? evhttp_new(metrics->base) : NULL;
	if (metrics->http)
		err = listen_on(metrics, address) ?: start(metrics);
	else
		err = diag_error(-EMFILE, "cannot serve metrics: %m. Raise 'ulimit -n'.");
	if (err)
		metrics_close(metrics);
	else
		*out = metrics;
	return err;
}

struct sink *metrics_sink(struct metrics *metrics)
{
	return counters_sink(metrics->counters);
}

void metrics_close(struct metrics *metrics)
{
	if (!metrics)
		return;
	if (metrics->thread) {
		eventfd_write(metrics->stop_fd, 1);
		pthread_join(metrics->thread, NULL);
	}
	g_clear_pointer(&metrics->http, evhttp_free);
	g_clear_pointer(&metrics->base, event_base_free);
	close(metrics->stop_fd);
	counters_free(metrics->counters);
	g_free(metrics);
}
