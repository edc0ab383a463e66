#pragma once

/* Listens, and serves requests.h for ever. Waits in `call`, or by default in epoll_wait. */
void epoll_server_run(const char *call);
