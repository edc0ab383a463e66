/* write(), carried through. */
#pragma once

#include <stddef.h>

/* Waits if need be, even where another process has made `fd` non-blocking. */
int write_all(int fd, const void *bytes, size_t length);
