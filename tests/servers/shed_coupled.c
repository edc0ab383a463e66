/*
 * Filtered and paired bufferevents that are made outside any handler. Usage: shed_coupled KIND
 * One half stalls until a timer of another tree has run on a spare, and says whether a callback of
 * the other half ran meanwhile.
 *
 * Build with: -levent
 */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/server.h"

static const struct timeval soon = { .tv_usec = 50000 };
static atomic_bool stalled, overlapped;
static atomic_int ticks;
static struct event_base *base;

static void on_tick(evutil_socket_t fd, short what, void *unused)
{
	ticks++;
}

static void stall(void)
{
	int until = ticks + 3;

	stalled = true;
	while (ticks < until)
		server_sleep_ms(1);
	stalled = false;
	event_base_loopbreak(base);
}

static void on_event(struct bufferevent *bufferevent, short what, void *unused)
{
	if (stalled)
		overlapped = true;
}

static void on_read(struct bufferevent *bufferevent, void *unused)
{
	stall();
}

static enum bufferevent_filter_result filter_input(struct evbuffer *from, struct evbuffer *to,
						   ev_ssize_t limit,
						   enum bufferevent_flush_mode mode, void *unused)
{
	stall();
	evbuffer_add_buffer(to, from);
	return BEV_OK;
}

static void time_out(struct bufferevent *bufferevent)
{
	bufferevent_setcb(bufferevent, NULL, NULL, on_event, NULL);
	CHECK(bufferevent_set_timeouts(bufferevent, &soon, NULL));
	CHECK(bufferevent_enable(bufferevent, EV_READ));
}

static void open_filter(void)
{
	struct bufferevent *socket = bufferevent_socket_new(base, -1, 0);
	struct bufferevent *filter =
		bufferevent_filter_new(socket, filter_input, NULL, 0, NULL, NULL);
	int fds[2];

	CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds));
	CHECK(bufferevent_setfd(socket, fds[0]));
	CHECK(write(fds[1], "x", 1));
	time_out(filter);
}

static void open_pair(void)
{
	struct bufferevent *pair[2];

	CHECK(bufferevent_pair_new(base, 0, pair));
	bufferevent_setcb(pair[0], on_read, NULL, NULL, NULL);
	CHECK(bufferevent_enable(pair[0], EV_READ));
	CHECK(bufferevent_write(pair[1], "x", 1));
	time_out(pair[1]);
}

int main(int argc, char **argv)
{
	base = event_base_new();
	CHECK(event_add(event_new(base, -1, EV_PERSIST, on_tick, NULL), &soon));
	if (!strcmp(argv[1], "filter"))
		open_filter();
	else
		open_pair();
	CHECK(event_base_dispatch(base));
	puts(overlapped ? "overlapped" : "exclusive");
}
