/*
 * The tracepoints of single system calls. Other calls pay half as much for these as for the one
 * that all calls pass, but each takes the kernel some 60 ms to let go of.
 */
#pragma once

#include <bpf/libbpf.h>
#include <glib.h>

/* Attaches `program` to the entry of every hooked call, or of none. Returns the links, or NULL. */
GPtrArray *call_events_attach(const struct bpf_program *program);
