#include "output/top/notices.h"

#include <glib.h>

#include "base/clock.h"
#include "base/diag.h"

#define MAX_HELD 20
#define SHOWN_FOR_NS (15 * NS_PER_S)

static GMutex lock;
static GQueue held;
static uint64_t latest_ns;

static void hold(const char *line)
{
	g_mutex_lock(&lock);
	g_queue_push_tail(&held, g_strdup(line));
	if (held.length > MAX_HELD)
		g_free(g_queue_pop_head(&held));
	latest_ns = clock_now_ns();
	g_mutex_unlock(&lock);
}

void notices_hold(void)
{
	diag_redirect(hold);
}

char *notices_latest(void)
{
	char *line = NULL;

	g_mutex_lock(&lock);
	if (clock_now_ns() - latest_ns < SHOWN_FOR_NS)
		line = g_strdup(g_queue_peek_tail(&held));
	g_mutex_unlock(&lock);
	return line;
}

void notices_release(void)
{
	diag_redirect(NULL);
	g_mutex_lock(&lock);
	while (held.length) {
		g_autofree char *line = g_queue_pop_head(&held);

		diag("%s", line);
	}
	g_mutex_unlock(&lock);
}
