/*
 * common/order.h for the libevent adapter. Usage: order_libevent REQUESTS
 *
 * A connection is a bufferevent, with direct or deferred callbacks, or a plain event. Each has a
 * timer that its requests reschedule or activate, and that is freed with it. Priorities differ.
 *
 * Build with: -levent
 */
#include <err.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/order.h"
#include "common/server.h"

struct session {
	struct bufferevent *buffered;
	struct event *plain, *timer;
	uint32_t expected;
	struct order_tree tree;
};

static struct event_base *base;
static struct order_tree listener_tree;

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct session *session = arg;

	order_enter(&session->tree);
	order_leave(&session->tree);
}

static void serve(struct session *session, const struct order_request *request)
{
	order_enter(&session->tree);
	if (request->number % 2)
		event_active(session->timer, EV_TIMEOUT, 1);
	else
		CHECK(event_add(session->timer, &(struct timeval){ .tv_usec = 300 }));
	order_serve(request, &session->expected);
	order_leave(&session->tree);
}

static void on_finalize(struct event *event, void *arg)
{
	struct session *session = arg;

	order_enter(&session->tree);
	close(event_get_fd(event));
	free(session);
}

static void on_plain(evutil_socket_t fd, short what, void *arg)
{
	struct session *session = arg;
	struct order_request request;
	ssize_t size = read(fd, &request, sizeof(request));

	if (size < 0)
		err(1, "an event was repeated");
	if (size) {
		serve(session, &request);
		CHECK(write(fd, &request, sizeof(request)));
		return;
	}
	event_free(session->timer);
	CHECK(event_free_finalize(0, session->plain, on_finalize));
	usleep(2000);
	session->tree.handlers++;
}

static void on_buffered(struct bufferevent *buffered, void *session)
{
	struct order_request request;

	while (bufferevent_read(buffered, &request, sizeof(request))) {
		serve(session, &request);
		CHECK(bufferevent_write(buffered, &request, sizeof(request)));
	}
}

static void on_end(struct bufferevent *buffered, short what, void *arg)
{
	struct session *session = arg;

	order_enter(&session->tree);
	event_free(session->timer);
	bufferevent_free(buffered);
	free(session);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *peer,
		      int size, void *unused)
{
	struct session *session = calloc(1, sizeof(*session));
	uint64_t serial = listener_tree.handlers / 2;

	order_enter(&listener_tree);
	session->timer = event_new(base, -1, EV_PERSIST, on_timer, session);
	CHECK(event_priority_set(session->timer, serial % 2));
	if (serial % 3) {
		session->buffered = bufferevent_socket_new(
			base, fd,
			BEV_OPT_CLOSE_ON_FREE | (serial % 3 == 1 ? BEV_OPT_DEFER_CALLBACKS : 0));
		bufferevent_setcb(session->buffered, on_buffered, NULL, on_end, session);
		CHECK(bufferevent_enable(session->buffered, EV_READ));
	} else {
		session->plain = event_new(base, fd, EV_READ | EV_PERSIST, on_plain, session);
		CHECK(event_add(session->plain, NULL));
	}
	/* The connection must be held until this handler returns, however long that takes. */
	if (serial % 8 == 0)
		usleep(3000);
	session->tree.handlers++;
	order_leave(&listener_tree);
}

int main(int argc, char **argv)
{
	int listener = server_listen();

	base = event_base_new();
	CHECK(event_base_priority_init(base, 2));
	CHECK(evutil_make_socket_nonblocking(listener));
	evconnlistener_new(base, on_accept, NULL, 0, 0, listener);
	order_start(listener, server_number(argv[argc - 1]));
	return event_base_dispatch(base) + 1;
}
