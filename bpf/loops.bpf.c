/* The probes that watch loops: one object, so that they share their maps. */

/* Hooks are attached in this order, so no thread gets a slot before its clock and exit are seen. */
#include "lifecycle.h"
#include "sched.h"

#include "waits.h"

#include "inspect.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
