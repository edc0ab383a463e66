/* Debug files from the debuginfod servers that the user has named in DEBUGINFOD_URLS. */
#pragma once

#include <stdbool.h>

bool download_is_enabled(void);
/* Can take any time. Returns a descriptor or -errno; -ENOENT for a `build_id` of NULL. */
int download_debug_file(const char *build_id);
