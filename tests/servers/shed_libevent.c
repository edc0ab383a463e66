/*
 * Serves common/script.h on libevent, and knows nothing of loopwatch.
 * Usage: shed_libevent [COMMANDS]. The commands are run before the first wait.
 *
 * Build with: -levent -levent_pthreads
 */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <event2/rpc.h>
#include <event2/thread.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/script.h"
#include "common/server.h"

#define MAX_FDS 256

static struct event *connections[MAX_FDS], *idle_timers[MAX_FDS];
static const struct timeval idle_limit = { .tv_sec = 600 };
static struct event_base *first_base;
static int loop_flags;
static _Atomic int accepted_fd = -1;

static struct event_base *base_of(int fd)
{
	return fd < 0 ? first_base : event_get_base(connections[fd]);
}

static void on_connection(evutil_socket_t fd, short what, void *self)
{
	CHECK(event_add(idle_timers[fd], &idle_limit));
	if (!(what & EV_READ)) {
		script_reply(fd, "timeout");
	} else if (!script_serve(fd)) {
		event_free(idle_timers[fd]);
		event_free(self);
		close(fd);
	}
}

static void on_idle(evutil_socket_t fd, short what, void *unused)
{
}

/* A listener starts the connection's idle timer, as many servers do. */
static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *peer,
		      int size, void *base)
{
	idle_timers[fd] = evtimer_new(base, on_idle, NULL);
	connections[fd] =
		event_new(base, fd, EV_READ | EV_PERSIST, on_connection, event_self_cbarg());
	CHECK(event_add(connections[fd], NULL));
	CHECK(event_add(idle_timers[fd], &idle_limit));
}

static struct event_base *open_loop(void)
{
	struct event_base *base = event_base_new();
	int listener = server_listen();

	CHECK(event_base_priority_init(base, 3));
	CHECK(evutil_make_socket_nonblocking(listener));
	evconnlistener_new(base, on_accept, base, 0, 0, listener);
	return base;
}

static void *run_loop(void *base)
{
	while (!event_base_got_break(base) && !event_base_got_exit(base))
		CHECK(event_base_loop(base, loop_flags));
	printf("left by %s\n", event_base_got_break(base) ? "break" : "exit");
	return NULL;
}

static void start_thread(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, arg);
}

static void add_loop(int fd, const char *unused)
{
	start_thread(run_loop, open_loop());
}

static void on_hand_off(evutil_socket_t fd, short what, void *base)
{
	eventfd_t count;

	CHECK(eventfd_read(fd, &count));
	on_accept(NULL, accepted_fd, NULL, 0, base);
	accepted_fd = -1;
}

static void *run_acceptor(void *hand_off)
{
	int listener = server_listen();

	for (;;) {
		accepted_fd = CHECK(accept(listener, NULL, NULL));
		CHECK(eventfd_write(event_get_fd(hand_off), 1));
		while (accepted_fd >= 0)
			server_sleep_ms(1);
	}
	return NULL;
}

static void add_acceptor(int fd, const char *unused)
{
	struct event *hand_off = event_new(first_base, CHECK(eventfd(0, 0)), EV_READ | EV_PERSIST,
					   on_hand_off, first_base);

	CHECK(event_add(hand_off, NULL));
	start_thread(run_acceptor, hand_off);
}

static struct timeval after_ms(const char *ms)
{
	return (struct timeval){ server_number(ms) / 1000, server_number(ms) % 1000 * 1000 };
}

static void on_timer(evutil_socket_t fd, short what, void *client)
{
	script_reply((intptr_t)client, what & EV_SIGNAL ? "signal" : "timer");
}

static void add_timer(int fd, const char *ms)
{
	struct timeval due = after_ms(ms);

	CHECK(event_base_once(base_of(fd), -1, EV_TIMEOUT, on_timer, (void *)(intptr_t)fd, &due));
}

static void add_signal(int fd, const char *number)
{
	CHECK(event_add(
		evsignal_new(base_of(fd), server_number(number), on_timer, (void *)(intptr_t)fd),
		NULL));
}

static void set_timeout(int fd, const char *ms)
{
	struct timeval due = after_ms(ms);

	CHECK(*ms == '0' ? event_remove_timer(connections[fd]) : event_add(connections[fd], &due));
}

static void set_priority(int fd, const char *priority)
{
	CHECK(event_priority_set(connections[fd], server_number(priority)));
}

static void say_serial(int fd, const char *unused)
{
	static _Atomic int serial;

	script_say("%d", serial++);
}

static void touch(int fd, const char *other)
{
	CHECK(event_add(connections[server_number(other)], NULL));
}

static void replace(int fd, const char *other)
{
	event_free(connections[server_number(other)]);
	close(server_number(other));
}

static void *delete_connection(void *connection)
{
	puts("deleting");
	CHECK(event_del(connection));
	script_reply(event_get_fd(connection), "deleted");
	return NULL;
}

static void *add_timer_soon(void *fd)
{
	server_sleep_ms(20);
	add_timer((intptr_t)fd, "1");
	return NULL;
}

static void from_thread(int fd, const char *what)
{
	if (!strcmp(what, "delete"))
		start_thread(delete_connection, connections[fd]);
	else
		start_thread(add_timer_soon, (void *)(intptr_t)fd);
}

static void leave_loop(int fd, const char *how)
{
	CHECK(strcmp(how, "break") ? event_base_loopexit(base_of(fd), NULL) :
				     event_base_loopbreak(base_of(fd)));
}

static void loop_once(int fd, const char *unused)
{
	loop_flags = EVLOOP_ONCE;
}

static void reinit(int fd, const char *unused)
{
	CHECK(event_reinit(base_of(fd)));
}

static int dawdle(const struct event_base *base, const struct event *event, void *ms)
{
	server_sleep_ms(server_number(ms));
	return 1;
}

static void stall_inside(int fd, const char *ms)
{
	event_base_foreach_event(base_of(fd), dawdle, (void *)ms);
}

static void use_uncovered(int fd, const char *what)
{
	if (!strcmp(what, "evrpc"))
		evrpc_pool_new(base_of(fd));
	else if (!strcmp(what, "rate-limit"))
		bufferevent_rate_limit_group_new(base_of(fd),
						 ev_token_bucket_cfg_new(1, 1, 1, 1, NULL));
	else
		bufferevent_socket_new(base_of(fd), -1, BEV_OPT_THREADSAFE);
}

const struct script_command script_own_commands[] = {
	{ "acceptor", add_acceptor }, { "inside", stall_inside },
	{ "leave", leave_loop },      { "loop", add_loop },
	{ "once", loop_once },	      { "priority", set_priority },
	{ "reinit", reinit },	      { "replace", replace },
	{ "serial", say_serial },     { "signal", add_signal },
	{ "thread", from_thread },    { "timeout", set_timeout },
	{ "timer", add_timer },	      { "touch", touch },
	{ "use", use_uncovered },     { 0 },
};

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	if (getenv("USE_THREADS"))
		CHECK(evthread_use_pthreads());
	first_base = open_loop();
	script_run(-1, argv[1]);
	run_loop(first_base);
}
