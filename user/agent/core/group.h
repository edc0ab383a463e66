/*
 * Trees joined by name. A name lasts as long as a descriptor that was given it, and then while its
 * tree is busy: the handler that closed the last one may not have finished with what they shared.
 */
#pragma once

#include "descriptor.h"

/* Returns 0, -ENOMEM, or -EBUSY if both trees were running. */
int group_join(struct loop *loop, struct descriptor *descriptor, const char *name);
void group_leave_all(struct loop *loop, struct descriptor *descriptor);
/* Frees the names that have run out. */
void group_sweep(struct loop *loop);
