/* The usual remedy for each kind of stall. */
#pragma once

#include "stall/record.h"

/* One line, of at most 76 characters. */
const char *advice_for(const struct stall *stall);
