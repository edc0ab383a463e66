/*
 * common/order.h for the handler adapter. Usage: order_epoll REQUESTS
 *
 * Connections are level-triggered, edge-triggered or one-shot, and some share a group. Each has a
 * companion eventfd that its own handler registers and rings. Nothing is removed before it is
 * closed and freed.
 */
#include <err.h>
#include <loopwatch.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/order.h"
#include "common/server.h"

struct source {
	struct session *session;
	int fd;
};

struct session {
	struct source connection, companion;
	uint32_t mode;
	uint32_t expected;
	struct order_tree *tree, own_tree;
};

static int epoll, listener;
static struct order_tree listener_tree, room;

static void control(int op, struct source *source, uint32_t mode)
{
	struct epoll_event event = { .events = EPOLLIN | mode, .data.ptr = source };

	CHECK(epoll_ctl(epoll, op, source->fd, &event));
}

static void accept_session(void)
{
	static const uint32_t modes[] = { 0, EPOLLET, EPOLLONESHOT };
	struct session *session = calloc(1, sizeof(*session));
	uint64_t serial = listener_tree.handlers / 2;

	session->connection =
		(struct source){ session, CHECK(accept4(listener, 0, 0, SOCK_NONBLOCK)) };
	session->companion = (struct source){ session, -1 };
	session->mode = modes[serial % 3];
	session->tree = serial % 4 ? &session->own_tree : &room;
	control(EPOLL_CTL_ADD, &session->connection, session->mode);
	/* The connection must be held until this handler returns, however long that takes. */
	if (serial % 8 == 0)
		usleep(3000);
	if (session->tree == &room)
		CHECK(loopwatch_group(epoll, session->connection.fd, "room"));
	session->own_tree.handlers++;
}

/* Returns false at the end of the connection. */
static bool serve(struct session *session)
{
	struct order_request request;
	ssize_t size;

	if (session->companion.fd < 0) {
		session->companion.fd = CHECK(eventfd(0, EFD_NONBLOCK));
		control(EPOLL_CTL_ADD, &session->companion, 0);
	}
	do {
		size = read(session->connection.fd, &request, sizeof(request));
		if (size < 0 && session->mode != EPOLLET)
			err(1, "an event was repeated");
		if (size <= 0)
			return size < 0;
		CHECK(eventfd_write(session->companion.fd, 1));
		order_serve(&request, &session->expected);
		CHECK(write(session->connection.fd, &request, sizeof(request)));
	} while (session->mode == EPOLLET);
	if (session->mode == EPOLLONESHOT)
		control(EPOLL_CTL_MOD, &session->connection, EPOLLONESHOT);
	return true;
}

static void handle_session(struct source *source)
{
	struct session *session = source->session;
	eventfd_t rings;
	bool open = true;

	order_enter(session->tree);
	if (source == &session->connection)
		open = serve(session);
	else if (eventfd_read(source->fd, &rings))
		err(1, "a companion's event was repeated");
	order_leave(session->tree);
	if (open)
		return;
	close(session->connection.fd);
	close(session->companion.fd);
	free(session);
}

static void handle(const struct epoll_event *event, void *unused)
{
	struct source *source = event->data.ptr;

	if (source->session) {
		handle_session(source);
		return;
	}
	order_enter(&listener_tree);
	accept_session();
	order_leave(&listener_tree);
}

int main(int argc, char **argv)
{
	static struct source listening;

	epoll = CHECK(epoll_create1(EPOLL_CLOEXEC));
	CHECK(loopwatch_allow_shedding(epoll, handle, NULL));
	listening.fd = listener = server_listen();
	control(EPOLL_CTL_ADD, &listening, 0);
	order_start(listener, server_number(argv[argc - 1]));
	for (;;) {
		struct epoll_event events[16];
		int count = epoll_wait(epoll, events, 16, -1);

		for (int i = 0; i < count; i++)
			handle(&events[i], NULL);
	}
}
