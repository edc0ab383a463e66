/* What the names of native frames tell of V8. */
#pragma once

#include "stack/runtime.h"

/* Whether V8's compilers made the code, now or when Node was built. It has no unwind tables. */
bool v8_is_generated(const struct machine_frame *frame);
enum activity v8_activity_of(const struct machine_frame *frame);
