#include "base/thread.h"

#include <signal.h>
#include <string.h>

#include "base/diag.h"

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE };
	pthread_attr_t attributes;
	sigset_t blocked;
	int err;

	sigfillset(&blocked);
	for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
		sigdelset(&blocked, faults[i]);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &blocked);
	err = -pthread_create(thread, &attributes, run, arg);
	pthread_attr_destroy(&attributes);
	if (err) {
		*thread = 0;
		return diag_error(err, "cannot start a thread: %s. Raise the limit on tasks.",
				  strerror(-err));
	}
	pthread_setname_np(*thread, name);
	return 0;
}
