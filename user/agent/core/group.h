/* Trees joined by name. A name lasts as long as a descriptor that was given it. */
#pragma once

#include "descriptor.h"

/* Returns 0, -ENOMEM, or -EBUSY if both trees were running. */
int group_join(struct loop *loop, struct descriptor *descriptor, const char *name);
void group_leave_all(struct loop *loop, struct descriptor *descriptor);
