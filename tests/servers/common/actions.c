#include "actions.h"

#include <err.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "server.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t semaphore;
static volatile sig_atomic_t continued;

static void announce(const char *line)
{
	puts(line);
	fflush(stdout);
}

static void do_nothing(const char *unused)
{
}

static void compute_hash(const char *ms)
{
	long length_ms = server_number(ms);

	COMPUTE_MS(length_ms);
}

static void sleep_once(const char *ms)
{
	usleep(server_number(ms) * 1000);
}

static void nap_repeatedly(const char *count)
{
	for (long left = server_number(count); left; left--)
		usleep(5000);
}

/* Takes its time on the CPU, however long it is kept off it. */
static void use_cpu(const char *ms)
{
	clock_t until = clock() + server_number(ms) * (CLOCKS_PER_SEC / 1000);

	while (clock() < until)
		COMPUTE_US(200);
}

static __attribute__((noinline)) void shorter_part(void)
{
	COMPUTE_MS(7);
}

static void compute_in_two_parts(const char *unused)
{
	compute_hash("15");
	shorter_part();
}

static __attribute__((noinline)) void short_callback(void)
{
	COMPUTE_US(30);
}

static void run_callbacks(const char *count)
{
	for (long left = server_number(count); left; left--)
		short_callback();
}

static void note_continued(int signal)
{
	continued = 1;
}

static void hang_until_continued(const char *unused)
{
	continued = 0;
	signal(SIGCONT, note_continued);
	announce("hanging");
	while (!continued)
		;
}

static void exit_after(const char *ms)
{
	sleep_once(ms);
	exit(0);
}

static void exec_after(const char *ms)
{
	sleep_once(ms);
	CHECK(execlp("sleep", "sleep", "infinity", NULL));
}

static void wait_in_poll(const char *ms)
{
	struct pollfd never_ready[] = { { .fd = STDOUT_FILENO }, { .fd = STDERR_FILENO } };

	for (int i = 0; i < 4; i++)
		CHECK(poll(never_ready, 2, server_number(ms) / 4));
}

static void wait_in_epoll(const char *ms)
{
	int inner = CHECK(epoll_create1(EPOLL_CLOEXEC));
	struct epoll_event event;

	for (int i = 0; i < 4; i++)
		CHECK(epoll_wait(inner, &event, 1, server_number(ms) / 4));
	close(inner);
}

static void resolve_name(const char *name)
{
	struct addrinfo hints = { .ai_family = AF_INET }, *found;

	if (getaddrinfo(name, NULL, &hints, &found) == 0)
		freeaddrinfo(found);
}

static void write_log(const char *fd)
{
	static const char more_than_a_pipe_holds[128 * 1024];

	CHECK(write(server_number(fd), more_than_a_pipe_holds, sizeof(more_than_a_pipe_holds)));
}

/* Starts a thread, and waits until it posts the semaphore. */
static void start_and_await(void *(*run)(void *), const char *ms)
{
	pthread_t thread;

	sem_init(&semaphore, 0, 0);
	pthread_create(&thread, NULL, run, (void *)ms);
	sem_wait(&semaphore);
}

static void *hold_mutex(void *ms)
{
	long length_ms = server_number(ms);

	pthread_setname_np(pthread_self(), "holder");
	pthread_mutex_lock(&mutex);
	sem_post(&semaphore);
	usleep(length_ms * 1000);
	pthread_mutex_unlock(&mutex);
	pause();
	return NULL;
}

static void take_held_mutex(const char *ms)
{
	start_and_await(hold_mutex, ms);
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
}

static void *post_later(void *ms)
{
	pthread_setname_np(pthread_self(), "poster");
	sleep_once(ms);
	sem_post(&semaphore);
	pause();
	return NULL;
}

/* A semaphore has no owner, so nothing but the wake-up shows who was waited for. */
static void await_semaphore(const char *ms)
{
	start_and_await(post_later, ms);
}

static void take_mutex_twice(const char *unused)
{
	pthread_mutex_lock(&mutex);
	announce("deadlocked");
	pthread_mutex_lock(&mutex);
}

static void run_command(const char *command)
{
	CHECK(system(command)); /* NOLINT(cert-env33-c): this call is the stall under test */
}

static char *map_first_page(const char *path, int protection)
{
	int fd = CHECK(open(path, O_RDONLY | O_CLOEXEC));
	char *page = mmap(NULL, 1, protection, MAP_PRIVATE, fd, 0);

	close(fd);
	return page;
}

static void touch_mapped_file(const char *path)
{
	volatile char *bytes = map_first_page(path, PROT_READ);

	(void)*bytes;
}

static void open_path_in_mapped_file(const char *path)
{
	close(open(map_first_page(path, PROT_READ), O_RDONLY));
}

/* Unlike a page fault, a futex operation keeps the memory lock while it waits for its page. */
static void *read_with_memory_locked(void *mapped)
{
	syscall(SYS_futex, mapped, FUTEX_WAKE_OP_PRIVATE, 0, 0, mapped, 0);
	return NULL;
}

/* Never returns. While the file is being read, everyone queues for the lock behind this writer. */
static void jam_memory_lock(const char *path)
{
	void *mapped = map_first_page(path, PROT_WRITE);
	pthread_t reader;

	pthread_create(&reader, NULL, read_with_memory_locked, mapped);
	for (;; usleep(1000))
		munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

static void grow_in_small_pages(const char *mb)
{
	size_t size = server_number(mb) << 20;
	void *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(madvise(memory, size, MADV_NOHUGEPAGE));
	CHECK(madvise(memory, size, MADV_POPULATE_WRITE));
}

static void fork_child(const char *unused)
{
	if (CHECK(fork()) == 0)
		CHECK(raise(SIGSTOP));
}

static const struct {
	const char *name;
	void (*run)(const char *argument);
} actions[] = {
	{ "await", await_semaphore },
	{ "callbacks", run_callbacks },
	{ "compute", compute_hash },
	{ "deadlock", take_mutex_twice },
	{ "epoll", wait_in_epoll },
	{ "exec", exec_after },
	{ "exit", exit_after },
	{ "fork", fork_child },
	{ "grow", grow_in_small_pages },
	{ "hang", hang_until_continued },
	{ "jam", jam_memory_lock },
	{ "lock", take_held_mutex },
	{ "log", write_log },
	{ "nap", nap_repeatedly },
	{ "open-mapped", open_path_in_mapped_file },
	{ "ping", do_nothing },
	{ "poll", wait_in_poll },
	{ "resolve", resolve_name },
	{ "sleep", sleep_once },
	{ "system", run_command },
	{ "touch", touch_mapped_file },
	{ "two-parts", compute_in_two_parts },
	{ "work", use_cpu },
};

void actions_run(const char *name, const char *argument)
{
	for (size_t i = 0; i < sizeof(actions) / sizeof(actions[0]); i++) {
		if (strcmp(name, actions[i].name) == 0) {
			actions[i].run(argument);
			return;
		}
	}
	errx(1, "no action is called %s", name);
}
