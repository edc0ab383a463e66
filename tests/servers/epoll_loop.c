/* Serves common/requests.h. Usage: epoll_loop [epoll_pwait | epoll_pwait2] */
#include "common/epoll_server.h"

int main(int argc, char **argv)
{
	epoll_server_run(argv[argc - 1]);
}
