/*
 * The protocol of the *_loop servers. A request is the line "ACTION [ARGUMENT]" (see actions.c).
 * Its reply is "START_NS END_NS WAITS": when the action ran, and the value of requests_waits.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A server that makes its own waits counts them here. */
extern _Thread_local uint64_t requests_waits;

int requests_accept(int listener);

/* Serves one request from a readable connection. Returns false, having closed it, at its end. */
bool requests_serve(int fd);
