/* Matches processes against one selector of any kind but a port. */
#pragma once

#include "base/procfs.h"
#include "probe/probe.h"
#include "stall/rule.h"

/* A process, and what has been read of it so far. */
struct candidate {
	struct probe *probe;
	pid_t pid;
	struct procfs_stat stat;
	char *membership; /* read when first needed; the caller frees it */
};

struct matcher;

/* Fails, and says why, on a selector that can never match. */
int matcher_open(const struct selector *selector, struct matcher **out);
void matcher_close(struct matcher *matcher); /* takes NULL */

bool matcher_matches(const struct matcher *matcher, struct candidate *candidate);

/* Whether --comm `name` selects the process, whose own name is `comm`. */
bool matcher_has_name(struct probe *probe, pid_t pid, const char *comm, const char *name);
