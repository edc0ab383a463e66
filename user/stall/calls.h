/* What it means for a thread to sleep in each system call. */
#pragma once

#include "stall/record.h"

/* Where a call names the thing that it waits for. */
enum operand {
	OPERAND_NONE,
	OPERAND_FD, /* first argument */
	OPERAND_PATH, /* first argument */
	OPERAND_PATH_AT, /* second argument, relative to the first */
	OPERAND_FUTEX,
	OPERAND_SET, /* a wait's descriptors */
};

struct call {
	enum cause cause; /* CAUSE_UNKNOWN where the operand decides */
	enum operand operand;
	const char *detail;
};

/* NULL for a call that does not normally sleep. */
const struct call *call_find(long syscall);
