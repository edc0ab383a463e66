/* Keeping a stall for longer than the call that lent it. */
#pragma once

#include "stall/record.h"

/* A copy that owns all that it points to. */
struct stall *stall_copy(const struct stall *stall);
void stall_free(struct stall *stall); /* takes NULL, and only what stall_copy() returned */
