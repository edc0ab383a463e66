/*
 * Work that may take any time, such as reading a target's file. It runs on another thread, and
 * its owner waits for it only briefly, goes on without, and finds the result later.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct job_kind {
	void *(*run)(void *input);
	GDestroyNotify free_input; /* called as soon as run() returns; may be NULL */
	GDestroyNotify free_result;
};

struct job;

/* A job that somebody must pass to job_run(), once. */
struct job *job_new(const struct job_kind *kind, void *input);
void job_run(struct job *job);
/* A job that runs on a thread of its own. */
struct job *job_start(const struct job_kind *kind, void *input);
/* The job need not be done. Takes NULL. */
void job_free(struct job *job);

/* Whether the job is done. Waits for that only until the job is a few hundred milliseconds old. */
bool job_wait(struct job *job);
/* What run() returned, which the job goes on owning; NULL until then, and for NULL. */
void *job_result(const struct job *job);

/* Calls `run` on a detached thread. False if there is no thread to be had. */
bool job_thread(GThreadFunc run, void *data);
