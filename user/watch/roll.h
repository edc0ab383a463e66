/* The roll of watched processes: hands the probes those that the rules select, as they appear. */
#pragma once

#include "probe/probe.h"
#include "stall/rule.h"

struct roll;

/* Checks the selectors. On failure the reason has been printed. */
int roll_open(const struct rule *rules, unsigned int rule_count, struct roll **out);
void roll_close(struct roll *roll); /* takes NULL */

/* What the probes must be loaded with for these rules. */
struct probe_options roll_probe_options(const struct roll *roll);

/* Hands over the processes that exist, with their sleeping threads. */
void roll_begin(struct roll *roll, struct probe *probe);
/* Looks for new ones if that is due, and returns when it next is. */
uint64_t roll_update(struct roll *roll, uint64_t now_ns);
/* Looks at one that has been seen to wait. */
void roll_consider(struct roll *roll, pid_t pid);

/* Readable when roll_notice_exits() has something to notice. */
int roll_exits_fd(const struct roll *roll);
void roll_notice_exits(struct roll *roll);
/* Readable once every selector is a PID and all those processes are gone. */
int roll_done_fd(const struct roll *roll);
