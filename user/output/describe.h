/*
 * How stalls are put into words, for every view. All results are safe to show on a terminal, and
 * are ASCII but for a target's own names. Free a `char *` result with g_free().
 */
#pragma once

#include "stall/group.h"

/* Short text by value, for use as an argument: printf("%s", describe_duration(ns).text). */
struct phrase {
	char text[48];
};

struct phrase describe_duration(uint64_t ns); /* "1.9 ms", "412 ms", "3.4 s" */
struct phrase describe_count(uint64_t count); /* "48,210" */
struct phrase describe_quantity(uint64_t count, const char *noun); /* "1 loop", "2 processes" */
struct phrase describe_clock(uint64_t time_ns); /* "03:07:12.481", in local time */
struct phrase describe_date(uint64_t time_ns); /* "2025-03-14 CET" */
struct phrase describe_length(const struct stall *stall); /* "412 ms", "over 2.0 s so far" */

char *describe_frame(const struct frame *frame); /* "fetch_rates  /srv/api/rates.py:88" */
char *describe_function(const struct frame *frame); /* "fetch_rates", "libz.so.1+0x3f10" */
char *describe_thread(const char *comm, pid_t pid, pid_t tid); /* "api[4121]", "api[4121/4125]" */
char *describe_cause(const struct stall *stall); /* "blocked on the network" */
char *describe_group(const struct group *group); /* "fetch_rates  rates.py:88" */

/* How many frames, from the innermost, are the kernel's. */
unsigned int kernel_depth(const struct stack *stack);

enum stall_part {
	PART_STACK = 1 << 0, /* the frames around the culprit */
	PART_FACTS = 1 << 1, /* resource, blocker, time split, who was held up */
	PART_REMEDIES = 1 << 2, /* what was shed, steered or killed */
	PART_ALL = PART_STACK | PART_FACTS | PART_REMEDIES
};

#define DESCRIBE_LABEL_WIDTH 8

/* Takes a line such as "held up", "14 ready sockets". An empty label continues the one before. */
typedef void describe_line_fn(const char *label, const char *text, void *arg);

/* The lines under a stall's heading. `parts` is a set of enum stall_part. */
void describe_stall(const struct stall *stall, unsigned int parts, describe_line_fn *line,
		    void *arg);
