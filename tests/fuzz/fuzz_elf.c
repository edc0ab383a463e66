/* The readers of a target's ELF files. The input is the file. */
#include <fcntl.h>
#include <unistd.h>

#include "../unit/elf_readers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = open("/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	g_assert(write(fd, data, size) == (ssize_t)size);
	read_everything(fd, 8192, 31);
	close(fd);
	return 0;
}
