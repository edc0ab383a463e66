/* The user who ran loopwatch through sudo. */
#pragma once

/*
 * Under sudo, takes that user's IDs, groups and login variables for good; otherwise does nothing.
 * On failure the reason has been printed, and the process must not go on.
 */
int caller_become(void);
