#include "base/diag.h"

#include <glib.h>
#include <stdio.h>

#include "base/printable.h"

static void (*_Atomic redirected)(const char *line);

void diag(const char *format, ...)
{
	void (*handler)(const char *line) = redirected;
	g_autofree char *message = NULL;
	g_autofree char *line = NULL;
	va_list args;

	va_start(args, format);
	message = g_strdup_vprintf(format, args);
	va_end(args);

	line = printable(message);
	if (handler)
		handler(line);
	else
		fprintf(stderr, "loopwatch: %s\n", line);
}

void diag_redirect(void (*handler)(const char *line))
{
	redirected = handler;
}
