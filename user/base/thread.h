/* Threads that leave signals to the main one. */
#pragma once

#include <pthread.h>

/*
 * Starts a thread that blocks every signal but those of its own faults. That also turns SIGPIPE and
 * SIGXFSZ into errors from write(). On failure the reason has been printed, and *thread is 0.
 */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg);
