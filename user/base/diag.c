#include "base/diag.h"

#include <glib.h>
#include <poll.h>
#include <stdio.h>

#include "base/printable.h"

/* A line that a blocked standard error does not take in this long is dropped. */
#define PATIENCE_MS 100

static void (*_Atomic redirected)(const char *line);

void diag(const char *format, ...)
{
	void (*handler)(const char *line) = redirected;
	g_autofree char *line = NULL;
	struct pollfd room = { .fd = fileno(stderr), .events = POLLOUT };
	va_list args;

	va_start(args, format);
	line = printable_vformat(format, args);
	va_end(args);

	if (handler)
		handler(line);
	else if (poll(&room, 1, PATIENCE_MS) > 0)
		fprintf(stderr, "loopwatch: %s\n", line);
}

void diag_redirect(void (*handler)(const char *line))
{
	redirected = handler;
}
