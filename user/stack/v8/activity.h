/* Tells from the names of V8's own functions what it is busy with. */
#pragma once

#include "stack/runtime.h"

enum activity v8_activity_of(const struct machine_frame *frame);
