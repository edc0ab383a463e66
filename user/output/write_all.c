#include "output/write_all.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

int write_all(int fd, const void *bytes, size_t length)
{
	struct pollfd writable = { .fd = fd, .events = POLLOUT };
	size_t done = 0;

	while (done < length) {
		ssize_t written = write(fd, (const char *)bytes + done, length - done);

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN)
			poll(&writable, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}
