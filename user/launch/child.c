#include "launch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diag.h"
#include "launch/caller.h"

#define GRACE_MS 5000
#define STATUS_SIGNALLED 128

static void reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++) {
		bool was_ignored = signal(number, SIG_DFL) == SIG_IGN;

		if (number == SIGHUP && was_ignored) /* by nohup, for the command's sake */
			signal(number, SIG_IGN);
	}
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static int explain_failure(const char *command, int err)
{
	if (err == ENOENT)
		return diag_error(EXIT_NOT_FOUND, "cannot run %s: not found. Give its full path.",
				  command);
	return diag_error(EXIT_CANNOT_EXECUTE, "cannot run %s: %s. Check its mode and format.",
			  command, g_strerror(err));
}

/* Returns the status to exit with, if it returns. */
static int become(char **argv, char **environment, int gate_fd)
{
	char go;

	reset_signals();
	if (read(gate_fd, &go, 1) != 1)
		return EXIT_FAILURE;
	environ = environment;
	if (caller_become() < 0)
		return EXIT_CANNOT_EXECUTE;
	execvp(argv[0], argv);
	return explain_failure(argv[0], errno);
}

static char **list_children(void)
{
	g_autofree char *list = NULL;

	g_file_get_contents("/proc/thread-self/children", &list, NULL, NULL);
	return g_strsplit(list ? g_strstrip(list) : "", " ", -1);
}

int child_fork(struct child *child, char **argv, char **environment)
{
	g_autofree char *found = g_find_program_in_path(argv[0]);
	int gate[2];

	*child = (struct child){ .gate_fd = -1, .ended = true, .status = EXIT_FAILURE };
	if (!found) {
		int err = strchr(argv[0], '/') && access(argv[0], F_OK) == 0 ? EACCES : ENOENT;

		child->status = explain_failure(argv[0], err);
		return -err;
	}
	signal(SIGCHLD, SIG_DFL); /* were it ignored, the status would be thrown away */
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return diag_error(-EMFILE, "cannot start %s: %m. Raise 'ulimit -n'.", argv[0]);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	child->siblings = list_children();
	child->pid = fork();
	if (child->pid == 0) {
		close(gate[1]);
		_exit(become(argv, environment, gate[0]));
	}
	close(gate[0]);
	if (child->pid < 0) {
		close(gate[1]);
		g_strfreev(child->siblings);
		return diag_error(-EAGAIN, "cannot start %s: %m. Raise 'ulimit -u'.", argv[0]);
	}
	child->gate_fd = gate[1];
	child->ended = false;
	return 0;
}

static void close_gate(struct child *child)
{
	close(child->gate_fd);
	child->gate_fd = -1;
}

void child_release(struct child *child)
{
	/* This fails only if the child has been killed, which child_ended() will tell. */
	send(child->gate_fd, "", 1, MSG_NOSIGNAL);
	close_gate(child);
}

static bool collect(struct child *child, pid_t which, int flags)
{
	int status;
	pid_t pid = waitpid(which, &status, flags);

	if (pid == child->pid && !child->ended) {
		child->ended = true;
		child->status = WIFEXITED(status) ? WEXITSTATUS(status) :
						    STATUS_SIGNALLED + WTERMSIG(status);
	}
	return pid > 0;
}

bool child_ended(struct child *child)
{
	while (collect(child, -1, WNOHANG))
		;
	return child->ended;
}

bool child_left_orphans(struct child *child)
{
	g_auto(GStrv) children = child_ended(child) ? list_children() : NULL;

	for (char **pid = children; pid && *pid; pid++)
		if (!g_strv_contains((const char *const *)child->siblings, *pid))
			return true;
	return false;
}

void child_signal(const struct child *child, int signal)
{
	/* Until its status is collected, the PID cannot be anyone else's. */
	if (!child->ended)
		kill(child->pid, signal);
}

static void terminate(struct child *child)
{
	struct pollfd exited = { pidfd_open(child->pid, 0), POLLIN, 0 };

	child_signal(child, SIGTERM);
	if (TEMP_FAILURE_RETRY(poll(&exited, 1, GRACE_MS)) != 1)
		child_signal(child, SIGKILL);
	close(exited.fd);
}

void child_end(struct child *child)
{
	g_strfreev(child->siblings);
	if (child->gate_fd >= 0)
		close_gate(child);
	else if (child_ended(child))
		return;
	else
		terminate(child);
	collect(child, child->pid, 0);
	if (child->status == STATUS_SIGNALLED + SIGTERM ||
	    child->status == STATUS_SIGNALLED + SIGKILL)
		child->status = EXIT_SUCCESS;
}
