/* Diagnostics: one line on standard error that names a cause and its fix. */
#pragma once

#include <errno.h>

/* Prints "loopwatch: ..." from any thread. Text from a target is safe to pass. */
void diag(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* diag(), as an expression that has the value of `err`. */
#define diag_error(err, ...) (diag(__VA_ARGS__), (err))

#define diag_no_descriptors() \
	diag_error(-EMFILE, "too many open files. Raise the limit with ulimit -n.")

/* Sends lines to `handler` instead, for as long as the terminal is taken. NULL undoes it. */
void diag_redirect(void (*handler)(const char *line));
