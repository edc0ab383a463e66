/* The LOOPWATCH_* variables, read once. */
#pragma once

#include <loopwatch_block.h>
#include <stdbool.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

struct settings {
	bool libevent;
	unsigned int spares;
	uint64_t watchdog_ns; /* 0: none */
	enum loopwatch_reason refusal; /* if set, every call is only forwarded */
};

const struct settings *settings_get(void);
