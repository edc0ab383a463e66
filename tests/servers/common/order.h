/*
 * An ordeal for the agent, judged from inside the server.
 *
 * Client threads pipeline numbered requests over connections that come and go, and some requests
 * stall. A session's state has no lock, so only the agent keeps two threads out of it. A request
 * that is lost, repeated or out of order, or a tree that runs twice at once, ends the process with
 * status 1. At the end it prints its counts as JSON and exits with 0.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct order_request {
	uint32_t number;
	uint32_t stall_us;
};

/* What one tree owns. */
struct order_tree {
	atomic_int inside; /* relaxed, so that it hides no race from ThreadSanitizer */
	uint64_t handlers;
};

/* Starts the clients against `listener`. */
void order_start(int listener, long requests);

void order_enter(struct order_tree *tree);
void order_leave(struct order_tree *tree);
/* Checks and serves a request, which is its own reply. *expected counts up from 0. */
void order_serve(const struct order_request *request, uint32_t *expected);
