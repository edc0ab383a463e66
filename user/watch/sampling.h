/* The sampling of one episode. */
#pragma once

#include "probe/perf.h"
#include "watch/sampler.h"

/* A thread that is sampled by the timer while it runs. */
struct sampled_thread {
	struct probe_peer who;
	uint64_t tls;
	struct perf *perf;
	bool refused;
	bool exited;
};

struct sampling {
	GList link;
	struct episode *episode;
	struct sampled_thread self;
	struct sampled_thread holder; /* of the lock that it waits for */
	GQueue held; /* messages, until it is a stall */
	bool flagged;
	uint64_t next_ns;
	uint64_t census_ns;
	uint64_t interval_ns;

	struct slot_reading last; /* at the last tick */
	struct probe_spent
		covered; /* of the episode's time, what samples stand for or never will */
	/* The last sample off the CPU. */
	enum probe_state block_state;
	uint64_t block_since_ns;
	unsigned int block_ticks;
};

void sampling_begin(struct sampler *sampler, struct episode *episode);
/* Frees it, with whatever it has not passed on. */
void sampling_end(struct sampler *sampler, struct sampling *sampling);

/* When next_ns has come. */
void sampling_tick(struct sampler *sampler, struct sampling *sampling);
/* Takes the timer's samples: those up to `end_ns` if the episode is over, else NEVER. */
void sampling_drain(struct sampler *sampler, struct sampling *sampling, uint64_t end_ns);
/* Passes on all that covers the episode up to `measure`, and from now on each sample at once. */
void sampling_flush(struct sampler *sampler, struct sampling *sampling,
		    const struct measure *measure);
/* Passes a message on, or holds it. */
void sampling_send(struct sampler *sampler, struct sampling *sampling, struct message *message);

struct message *sample_new(enum message_type type, struct episode *episode);
/* An interpreter's frames are read after the moment, and count only if the episode still lasts. */
void sample_add_runtime(struct episode *episode, struct capture *capture);

/* Starts the timer of the thread `who.tid`, or slows it down. */
void timer_start(struct sampler *sampler, struct sampled_thread *thread, uint64_t period_ns);
void timer_stop(struct sampled_thread *thread);

/* Names and samples the holder of the lock that `sample` waits for, unless `own_tid` is 0. */
void holder_follow(struct sampler *sampler, struct sampling *sampling, pid_t own_tid,
		   struct sample *sample);
