/* Debug files from the debuginfod servers that the user has named in DEBUGINFOD_URLS. */
#pragma once

/* Can take any time. Returns a descriptor or -errno; -ENOENT for a `build_id` of NULL. */
int download_debug_file(const char *build_id);
