/* The environment that loads the agent into a command. */
#pragma once

/*
 * A copy of loopwatch's environment, with the agent added to LD_PRELOAD and its variables set from
 * `adapter` and `spares`, which may be NULL. Free it with g_strfreev(). On failure the reason has
 * been printed.
 */
int preload_environment(const char *adapter, const char *spares, char ***out);
