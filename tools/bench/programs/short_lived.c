/* A loop that turns a few times, stalls once for 25 ms, and exits. */
#include <sys/epoll.h>

#include "../../../tests/servers/common/server.h"

int main(void)
{
	int epoll = CHECK(epoll_create1(0));
	struct epoll_event event;

	for (int turn = 0; turn < 5; turn++) {
		CHECK(epoll_wait(epoll, &event, 1, 1));
		if (turn == 3)
			server_sleep_ms(25);
	}
}
