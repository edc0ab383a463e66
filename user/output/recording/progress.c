#include "output/recording/progress.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#define PERIOD_NS (250 * NS_PER_MS)

/* Global, as the terminal is. */
static int shown_width;

struct progress progress_begin(uint64_t total_bytes)
{
	return (struct progress){ total_bytes, clock_now_ns() + PERIOD_NS, isatty(STDERR_FILENO) };
}

void progress_update(struct progress *progress, uint64_t done_bytes)
{
	g_autofree char *size = NULL;

	if (!progress->enabled || clock_now_ns() < progress->next_ns)
		return;
	progress->next_ns = clock_now_ns() + PERIOD_NS;
	progress_clear();
	size = g_format_size(done_bytes);
	if (progress->total_bytes)
		shown_width = fprintf(stderr, "Reading: %d%%",
				      (int)MIN(100, done_bytes * 100 / progress->total_bytes));
	else
		shown_width = fprintf(stderr, "Reading: %s", size);
}

void progress_clear(void)
{
	if (shown_width > 0)
		fprintf(stderr, "\r%*s\r", shown_width, "");
	shown_width = 0;
}
