/* Serves common/requests.h from loops that each have a thread and a port. Usage: epoll_threads N */
#include <pthread.h>

#include "common/epoll_server.h"
#include "common/server.h"

static void *serve(void *unused)
{
	epoll_server_run("epoll_wait");
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	for (long left = server_number(argv[argc - 1]); left > 1; left--)
		pthread_create(&thread, NULL, serve, NULL);
	serve(NULL);
}
