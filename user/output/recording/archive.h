/* The older pieces of a rotating recording: PATH.20250314T030712.481000Z and so on. */
#pragma once

#include <stdint.h>

/*
 * Makes the recording at `path`, if there is one, the newest piece, and removes the oldest until
 * the rest take at most `budget_bytes`. Returns -EEXIST if something else is at `path`.
 */
int archive_add(const char *path, uint64_t budget_bytes);
