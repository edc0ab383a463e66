/*
 * Serves common/requests.h.
 *
 * Build with: -luv
 */
#include <uv.h>

#include "common/requests.h"
#include "common/server.h"

#define MAX_FDS 64

/* Indexed by descriptor. */
static uv_poll_t watchers[MAX_FDS];

static void watch(int fd, uv_poll_cb callback)
{
	server_check(fd < MAX_FDS ? uv_poll_init(uv_default_loop(), &watchers[fd], fd) : -1,
		     "watch");
	uv_poll_start(&watchers[fd], UV_READABLE, callback);
}

static void on_request(uv_poll_t *watcher, int status, int events)
{
	if (!requests_serve(watcher - watchers))
		uv_close((uv_handle_t *)watcher, NULL);
}

static void on_connection(uv_poll_t *watcher, int status, int events)
{
	watch(requests_accept(watcher - watchers), on_request);
}

int main(void)
{
	watch(server_listen(), on_connection);
	return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
