/*
 * Serves common/script.h through the handler adapter. Usage: shed_epoll [COMMANDS]
 * The commands are run before the first wait.
 */
#include <fcntl.h>
#include <loopwatch.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/script.h"
#include "common/server.h"

enum kind {
	LISTENER,
	CONNECTION,
	TIMER,
	HAND_OFF,
};

/* What an event's data holds. */
struct tag {
	uint16_t kind, fd, epoll, client;
};

static __thread int current_epoll;
static int hand_off_pipe[2];

static struct epoll_event event_for(struct tag tag)
{
	struct epoll_event event = { .events = EPOLLIN };

	tag.epoll = current_epoll;
	memcpy((char *)&event + offsetof(struct epoll_event, data), &tag, sizeof(tag));
	return event;
}

static void control(int op, enum kind kind, int fd, int client)
{
	struct epoll_event event = event_for((struct tag){ kind, fd, 0, client });

	CHECK(epoll_ctl(current_epoll, op, fd, &event));
}

static void handle(const struct epoll_event *event, void *unused)
{
	uint64_t data = event->data.u64;
	struct tag tag;
	int fd;

	memcpy(&tag, &data, sizeof(tag));
	current_epoll = tag.epoll;
	if (tag.kind == LISTENER) {
		control(EPOLL_CTL_ADD, CONNECTION, CHECK(accept(tag.fd, NULL, NULL)), 0);
	} else if (tag.kind == HAND_OFF) {
		CHECK(read(tag.fd, &fd, sizeof(fd)));
		control(EPOLL_CTL_ADD, CONNECTION, fd, 0);
	} else if (tag.kind == TIMER) {
		close(tag.fd);
		script_reply(tag.client, "timer");
	} else if (!script_serve(tag.fd)) {
		close(tag.fd);
	}
}

static void *run_loop(void *epoll)
{
	for (;;) {
		struct epoll_event events[16];
		int count = epoll_wait((intptr_t)epoll, events, 16, -1);

		for (int i = 0; i < count; i++)
			handle(&events[i], NULL);
	}
	return NULL;
}

static int open_loop(void)
{
	current_epoll = CHECK(epoll_create1(EPOLL_CLOEXEC));
	loopwatch_allow_shedding(current_epoll, handle, NULL);
	control(EPOLL_CTL_ADD, LISTENER, server_listen(), 0);
	return current_epoll;
}

static void start_thread(void *(*run)(void *), intptr_t arg)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, (void *)arg);
}

static void add_loop(int fd, const char *unused)
{
	int own = current_epoll;

	start_thread(run_loop, open_loop());
	current_epoll = own;
}

static void add_waiter(int fd, const char *unused)
{
	start_thread(run_loop, current_epoll);
}

static void *run_acceptor(void *listener)
{
	for (;;) {
		int fd = CHECK(accept((intptr_t)listener, NULL, NULL));

		CHECK(write(hand_off_pipe[1], &fd, sizeof(fd)));
	}
	return NULL;
}

static void add_acceptor(int fd, const char *unused)
{
	CHECK(pipe(hand_off_pipe));
	control(EPOLL_CTL_ADD, HAND_OFF, hand_off_pipe[0], 0);
	start_thread(run_acceptor, server_listen());
}

static void add_timer(int fd, const char *ms)
{
	struct itimerspec due = { .it_value.tv_nsec = server_number(ms) * 1000000 };
	int timer = CHECK(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));

	CHECK(timerfd_settime(timer, 0, &due, NULL));
	control(EPOLL_CTL_ADD, TIMER, timer, fd);
}

static void touch(int fd, const char *other)
{
	control(EPOLL_CTL_MOD, CONNECTION, server_number(other), 0);
}

static void replace(int fd, const char *other)
{
	CHECK(dup2(CHECK(open("/dev/null", O_RDONLY | O_CLOEXEC)), server_number(other)));
}

static void join_group(int fd, const char *name)
{
	script_say("%d", loopwatch_group(current_epoll, fd, name));
}

/* Registers the connection again, through a duplicate of the instance that is made unseen. */
static void go_behind_back(int fd, const char *unused)
{
	struct epoll_event event = event_for((struct tag){ CONNECTION, fd, 0, 0 });
	int (*libc_dup)(int) = dlsym(dlopen("libc.so.6", RTLD_LAZY), "dup");

	CHECK(epoll_ctl(CHECK(libc_dup(current_epoll)), EPOLL_CTL_MOD, fd, &event));
}

/* Goes on with a duplicate of the instance, which outlives the original. */
static void use_duplicate(int fd, const char *how)
{
	int copy = CHECK(!strcmp(how, "dup")   ? dup(current_epoll) :
			 !strcmp(how, "fcntl") ? fcntl(current_epoll, F_DUPFD_CLOEXEC, 100) :
						 dup2(current_epoll, 100));

	close(current_epoll);
	CHECK(dup2(copy, current_epoll));
	run_loop((void *)(intptr_t)copy);
}

static void close_loop(int fd, const char *unused)
{
	close(current_epoll);
}

/* As a C++ server's static object would. */
static __attribute__((destructor)) void close_at_exit(void)
{
	close(current_epoll);
}

/* Leaves a number that this connection had registered free for the next one. */
static void watch_child(int fd, const char *unused)
{
	FILE *child = popen("true", "r"); /* NOLINT(cert-env33-c) */

	control(EPOLL_CTL_ADD, CONNECTION, fileno(child), 0);
	control(EPOLL_CTL_DEL, CONNECTION, fileno(child), 0);
	pclose(child);
}

static void use_stack(int fd, const char *mebibytes)
{
	volatile char space[server_number(mebibytes) << 20];

	for (size_t left = sizeof(space); left; left -= 4096)
		space[left - 1] = 0;
}

static void raise_stack_limit(int fd, const char *mebibytes)
{
	struct rlimit limit;

	CHECK(getrlimit(RLIMIT_STACK, &limit));
	limit.rlim_cur = server_number(mebibytes) << 20;
	CHECK(setrlimit(RLIMIT_STACK, &limit));
}

static void misuse(int fd, const char *unused)
{
	int filled = CHECK(epoll_create1(0));

	CHECK(epoll_ctl(filled, EPOLL_CTL_ADD, fd, &(struct epoll_event){ 0 }));
	script_say("%d %d %d %d %d %d %d", -loopwatch_allow_shedding(current_epoll, handle, NULL),
		   -loopwatch_allow_shedding(filled, handle, NULL),
		   -loopwatch_allow_shedding(fd, handle, NULL),
		   -loopwatch_allow_shedding(-1, handle, NULL),
		   -loopwatch_allow_shedding(filled, NULL, NULL),
		   -loopwatch_group(filled, fd, "name"),
		   -loopwatch_group(current_epoll, 999, "name"));
	close(filled);
}

static void end_thread(int fd, const char *unused)
{
	pthread_exit(NULL);
}

const struct script_command script_own_commands[] = {
	{ "acceptor", add_acceptor },
	{ "behind-back", go_behind_back },
	{ "end-thread", end_thread },
	{ "group", join_group },
	{ "loop", add_loop },
	{ "misuse", misuse },

	{ "replace", replace },
	{ "timer", add_timer },
	{ "touch", touch },
	{ "waiter", add_waiter },
	{ "duplicate", use_duplicate },
	{ "close-loop", close_loop },
	{ "child", watch_child },
	{ "stack", use_stack },
	{ "stack-limit", raise_stack_limit },
	{ 0 },
};

int main(int argc, char **argv)
{
	intptr_t epoll = open_loop();

	script_run(-1, argv[1]);
	run_loop((void *)epoll);
}
