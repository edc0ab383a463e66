#pragma once

/* Listens, and serves requests.h for ever. Waits in `call`, or in epoll_wait if that names no call.
 */
void epoll_server_run(const char *call);
