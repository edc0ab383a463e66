/* Serves common/requests.h. Usage: select_loop [pselect6] */
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/requests.h"
#include "common/server.h"

/* glibc's select() is pselect6, and only some architectures have the older call. */
#ifndef SYS_select
#define SYS_select SYS_pselect6
#endif

int main(int argc, char **argv)
{
	long call = strcmp(argv[argc - 1], "pselect6") == 0 ? SYS_pselect6 : SYS_select;
	int listener = server_listen();
	fd_set watched = { 0 };

	FD_SET(listener, &watched);
	for (;; requests_waits++) {
		fd_set ready = watched;

		CHECK(syscall(call, FD_SETSIZE, &ready, NULL, NULL, NULL, NULL));
		for (int fd = 0; fd < FD_SETSIZE; fd++)
			if (fd != listener && FD_ISSET(fd, &ready) && !requests_serve(fd))
				FD_CLR(fd, &watched);
		if (FD_ISSET(listener, &ready)) {
			int client = requests_accept(listener);

			FD_SET(client, &watched);
		}
	}
}
