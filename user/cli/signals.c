#include "cli/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"

/* timeout(1) signals a process and then its group: one request that arrives twice. */
#define ECHO_NS (100 * NS_PER_MS)

static int queue[2];
static _Atomic bool forwarding;
static _Atomic uint64_t first_stop_ns;

static void die_if_repeated(int number)
{
	if (!first_stop_ns) {
		first_stop_ns = clock_now_ns();
	} else if (clock_now_ns() - first_stop_ns > ECHO_NS) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	struct caught_signal caught = { number, info->si_code == SI_KERNEL };
	int saved_errno = errno;

	if (!forwarding && (number == SIGINT || number == SIGTERM))
		die_if_repeated(number);
	if (write(queue[1], &caught, sizeof(caught)) < 0)
		errno = saved_errno;
}

void signals_catch(int number)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP };
	sigset_t set;

	sigaction(number, &action, NULL);
	sigemptyset(&set);
	sigaddset(&set, number);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

int signals_open(void)
{
	struct sigaction hangup;

	if (pipe2(queue, O_CLOEXEC | O_NONBLOCK) < 0)
		return diag_error(-EMFILE, "cannot make a pipe: %m. Raise 'ulimit -n'.");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signals_catch(SIGINT);
	signals_catch(SIGTERM);
	sigaction(SIGHUP, NULL, &hangup);
	if (hangup.sa_handler != SIG_IGN)
		signals_catch(SIGHUP);
	return 0;
}

void signals_set_forwarding(bool on)
{
	forwarding = on;
}

int signals_fd(void)
{
	return queue[0];
}

struct caught_signal signals_next(void)
{
	struct caught_signal caught;

	return read(queue[0], &caught, sizeof(caught)) > 0 ? caught : (struct caught_signal){};
}
