/* Private mappings of files that read as zeros, and raise no SIGBUS, if the file is cut short. */
#pragma once

#include <stddef.h>

/* Only the calling thread may touch the mapping, and must be the one to close it. Or NULL. */
void *mapped_open(int fd, size_t size);
/* Takes the pages out of our resident memory. Whatever was written to them is lost. */
void mapped_evict(void *start);
void mapped_close(void *start);
