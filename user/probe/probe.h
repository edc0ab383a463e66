/* The probes: loading them, choosing their targets, and reading what they keep and send. */
#pragma once

#include <loopwatch_probe.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct probe_options {
	bool offer_candidates; /* send PROBE_EVENT_CANDIDATE */
	struct probe_target everyone; /* for processes that are no target; off with no threshold */
};

struct probe;

/* On failure the reason has been printed. Nothing stays in the kernel once the process is gone. */
int probe_open(const struct probe_options *options, struct probe **out);
void probe_close(struct probe *probe); /* takes NULL */

/*
 * At first waits are seen at the tracepoint that every system call passes. One call of either of
 * these moves on to cheaper hooks, which takes the kernel a while: to fentry, or to the best it
 * has.
 */
bool probe_try_fentry(struct probe *probe);
void probe_settle_in(struct probe *probe);

/* Attaches or detaches the hook that sees wake-ups. Waits for the kernel. */
int probe_hook_wakeups(struct probe *probe, bool hook);
/*
 * Stands in for that hook: notes in their slots the threads that have been woken and wait for a
 * CPU. `last` says that the hook is back. Returns false if this kernel cannot tell.
 */
bool probe_find_wakeups(struct probe *probe, bool last);
/* Whether a watched thread's cgroup has ever used up its quota. Only the hook tells that apart. */
bool probe_has_seen_throttling(const struct probe *probe);

/* Watches a process that `pidfd` refers to, or gives it another rule. `image` is filled in. */
int probe_target_set(struct probe *probe, pid_t pid, int pidfd, struct probe_target target);
int probe_target_get(struct probe *probe, pid_t pid, struct probe_target *target);

typedef void probe_event_handler(const struct probe_event *event, size_t size, void *arg);

/* Readable while there are events. One thread at a time drains them. */
int probe_events_fd(const struct probe *probe);
void probe_drain(struct probe *probe, probe_event_handler *handler, void *arg);

/* While parked, the next iteration to begin sends PROBE_EVENT_DOORBELL, and that unparks. */
void probe_park(struct probe *probe);
bool probe_is_parked(const struct probe *probe);

/* A slot is shared with the probes from PROBE_EVENT_THREAD until it is released. */
struct probe_thread *probe_slot(struct probe *probe, uint32_t index);
void probe_slot_release(struct probe *probe, uint32_t index);

uint64_t probe_lost(const struct probe *probe, enum probe_loss loss);
/* What turns a time on the kernel's own monotonic clock into one on ours. */
int64_t probe_clock_offset_ns(const struct probe *probe);
