#include "script.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pages.h"
#include "server.h"

static __thread char said[128];
static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;

void script_say(const char *format, ...)
{
	va_list list;

	va_start(list, format);
	vsnprintf(said, sizeof(said), format, list);
	va_end(list);
}

void script_reply(int fd, const char *text)
{
	dprintf(fd, "%d %s\n", gettid(), text);
}

static void serve_page(int fd, const char *path)
{
	char body[16];

	pages_serve(path, body);
}

static void say_descriptor(int fd, const char *unused)
{
	script_say("%d", fd);
}

/* Any field of proc(5)'s status, such as SigBlk or CapEff. */
static void say_status(int fd, const char *field)
{
	FILE *status = fopen("/proc/thread-self/status", "re");
	char line[128];

	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, field, strlen(field)))
			script_say("%s", strtok(line + strlen(field), ":\t\n"));
	fclose(status);
}

static void block_signal(int fd, const char *number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, server_number(number));
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void change_user(int fd, const char *uid)
{
	CHECK(setuid(server_number(uid)));
}

static void say_result(int result)
{
	script_say("%s", result < 0 ? strerrorname_np(errno) : "ok");
}

static int call_with_id(const char *name, gid_t id)
{
	return !strcmp(name, "setuid")	  ? setuid(id) :
	       !strcmp(name, "setgid")	  ? setgid(id) :
	       !strcmp(name, "seteuid")	  ? seteuid(id) :
	       !strcmp(name, "setegid")	  ? setegid(id) :
	       !strcmp(name, "setreuid")  ? setreuid(id, id) :
	       !strcmp(name, "setregid")  ? setregid(id, id) :
	       !strcmp(name, "setresuid") ? setresuid(id, id, id) :
	       !strcmp(name, "setresgid") ? setresgid(id, id, id) :
	       !strcmp(name, "setgroups") ? setgroups(1, &id) :
					    initgroups("no such user", id);
}

/* Takes the name of a set*id() call and an id. */
static void try_ids(int fd, const char *call)
{
	char name[16];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(call, " "), call);
	say_result(call_with_id(name, server_number(call + strlen(name) + 1)));
}

/* Leaves none, or with "ids" those that change ids. */
static void set_capabilities(int fd, const char *which)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	unsigned int kept = *which ? CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID) : 0;
	struct __user_cap_data_struct sets[2] = { { .effective = kept, .permitted = kept } };

	CHECK(syscall(SYS_capset, &header, sets));
}

static void keep_capabilities(int fd, const char *unused)
{
	CHECK(prctl(PR_SET_KEEPCAPS, 1L));
}

/* Says why not, if the kernel has no Landlock. */
static void forbid_listing(int fd, const char *unused)
{
	struct landlock_ruleset_attr rules = { .handled_access_fs = LANDLOCK_ACCESS_FS_READ_DIR };
	int ruleset = syscall(SYS_landlock_create_ruleset, &rules, sizeof(rules), 0);

	say_result(ruleset < 0 ? -1 : CHECK(syscall(SYS_landlock_restrict_self, ruleset, 0)));
}

static void open_root(int fd, const char *unused)
{
	say_result(open("/", O_RDONLY | O_CLOEXEC));
}

static void *idle(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static void start_idler(int fd, const char *unused)
{
	pthread_t thread;

	pthread_create(&thread, NULL, idle, NULL);
}

static void refuse_number(unsigned int number)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };

	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static void refuse_call(int fd, const char *name)
{
	if (!strcmp(name, "clone")) {
		refuse_number(SYS_clone);
		refuse_number(SYS_clone3);
	} else if (!strcmp(name, "memfd_create")) {
		refuse_number(SYS_memfd_create);
	} else if (!strcmp(name, "eventfd")) {
		refuse_number(SYS_eventfd2);
	} else if (!strcmp(name, "setuid")) {
		refuse_number(SYS_setuid);
	} else {
		refuse_number(SYS_acct);
	}
}

static void limit_threads(int fd, const char *count)
{
	struct rlimit limit = { server_number(count), server_number(count) };

	CHECK(setrlimit(RLIMIT_NPROC, &limit));
}

static void take_lock(void)
{
	pthread_mutex_lock(&shared_lock);
}

static void release_lock(void)
{
	pthread_mutex_unlock(&shared_lock);
}

static void prepare_to_fork(void)
{
	dprintf(STDOUT_FILENO, "forking\n");
	take_lock();
}

/* As a library with a lock of its own does. */
static __attribute__((constructor)) void guard_lock(void)
{
	pthread_atfork(prepare_to_fork, release_lock, release_lock);
}

static void use_lock(int fd, const char *how)
{
	(strcmp(how, "take") ? release_lock : take_lock)();
}

/* As a careful parent does, the child closes all that it inherited. */
static void run_helper(int fd, const char *how)
{
	int status;
	/* NOLINTBEGIN(clang-analyzer-*): what a vfork child does is under test */
	pid_t child = !strcmp(how, "vfork") ? vfork() : fork();

	if (!child) {
		closefrom(3);
		execlp("true", "true", NULL);
		_exit(1);
	}
	/* NOLINTEND(clang-analyzer-*) */
	CHECK(waitpid(child, &status, 0));
	script_say("%d", status);
}

static void daemonise(int fd, const char *unused)
{
	if (CHECK(fork()))
		_exit(0);
	script_say("%d", getpid());
}

/* Leaves the server's own sockets and epoll instance, and takes the numbers of all else. */
static void close_strangers(int fd, const char *how)
{
	int null = CHECK(open("/dev/null", O_RDONLY | O_CLOEXEC));

	for (int stranger = 3; stranger < 64; stranger++) {
		char path[32], target[64] = "";

		snprintf(path, sizeof(path), "/proc/self/fd/%d", stranger);
		if (readlink(path, target, sizeof(target) - 1) < 0 || !strstr(target, "eventfd"))
			continue;
		if (!strcmp(how, "close_range"))
			CHECK(close_range(stranger, stranger, 0));
		CHECK(dup2(null, stranger));
		script_say("closed");
	}
}

static void close_from(int fd, const char *lowest)
{
	closefrom(server_number(lowest));
}

static void unshare_descriptors(int fd, const char *unused)
{
	CHECK(close_range(INT_MAX, INT_MAX, CLOSE_RANGE_UNSHARE));
}

/* Replies, and never returns to the loop. */
static void hang(int fd, const char *unused)
{
	script_reply(fd, said);
	idle(NULL);
}

static void exit_with(int fd, const char *status)
{
	exit(server_number(status));
}

static const struct script_command commands[] = {
	{ "/", serve_page },
	{ "block-signal", block_signal },
	{ "capset", set_capabilities },
	{ "close-strangers", close_strangers },
	{ "closefrom", close_from },
	{ "daemonise", daemonise },
	{ "exit", exit_with },
	{ "fd", say_descriptor },
	{ "hang", hang },
	{ "helper", run_helper },
	{ "idler", start_idler },
	{ "keepcaps", keep_capabilities },
	{ "landlock", forbid_listing },
	{ "limit-threads", limit_threads },
	{ "lock", use_lock },
	{ "open-root", open_root },
	{ "refuse", refuse_call },
	{ "setuid", change_user },
	{ "status", say_status },
	{ "try", try_ids },
	{ "unshare-descriptors", unshare_descriptors },
	{ 0 },
};

static const struct script_command *find(const struct script_command *list, const char *name)
{
	while (list->name && strcmp(list->name, name) != 0)
		list++;
	return list->name ? list : NULL;
}

/* A command that begins with a slash is a path of pages.h. */
void script_run(int fd, char *line)
{
	for (char *rest; (rest = strsep(&line, ";"));) {
		const char *name = *rest == '/' ? "/" : strsep(&rest, " ");
		const struct script_command *command = find(commands, name);

		if (!command)
			command = find(script_own_commands, name);
		if (!command)
			errx(1, "no command is called %s", name);
		command->run(fd, rest ? rest : "");
	}
}

bool script_serve(int fd)
{
	char line[PATH_MAX], *end;
	ssize_t size = recv(fd, line, sizeof(line), MSG_PEEK | MSG_DONTWAIT);

	if (size < 0 && errno == EAGAIN)
		errx(1, "descriptor %d was handled with nothing to read", fd);
	end = size > 0 ? memchr(line, '\n', size) : NULL;
	if (!end)
		return false;
	CHECK(read(fd, line, end + 1 - line));
	*end = *said = '\0';
	script_run(fd, line);
	script_reply(fd, said);
	return true;
}
