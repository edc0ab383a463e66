#include "stack/job.h"

#define PATIENCE_US (400 * G_TIME_SPAN_MILLISECOND)

/* Its owner holds one reference and its runner another, so neither waits for the other. */
struct job {
	const struct job_kind *kind;
	void *input;
	void *result;
	int64_t deadline_us;
	_Atomic bool done; /* publishes `result` */
	GMutex lock;
	GCond finished;
};

struct job *job_new(const struct job_kind *kind, void *input)
{
	struct job *job = g_atomic_rc_box_new0(struct job);

	job->kind = kind;
	job->input = input;
	job->deadline_us = g_get_monotonic_time() + PATIENCE_US;
	g_mutex_init(&job->lock);
	g_cond_init(&job->finished);
	return g_atomic_rc_box_acquire(job);
}

static void job_clear(void *data)
{
	struct job *job = data;

	if (job->result)
		job->kind->free_result(job->result);
	g_cond_clear(&job->finished);
	g_mutex_clear(&job->lock);
}

void job_free(struct job *job)
{
	if (job)
		g_atomic_rc_box_release_full(job, job_clear);
}

static void finish(struct job *job, void *result)
{
	if (job->kind->free_input)
		job->kind->free_input(job->input);
	job->result = result;

	g_mutex_lock(&job->lock);
	job->done = true;
	g_cond_signal(&job->finished);
	g_mutex_unlock(&job->lock);
	job_free(job);
}

void job_run(struct job *job)
{
	finish(job, job->kind->run(job->input));
}

bool job_thread(GThreadFunc run, void *data)
{
	GThread *thread = g_thread_try_new("lw-symbols", run, data, NULL);

	if (thread)
		g_thread_unref(thread);
	return thread;
}

static void *run_on_thread(void *job)
{
	job_run(job);
	return NULL;
}

struct job *job_start(const struct job_kind *kind, void *input)
{
	struct job *job = job_new(kind, input);

	if (!job_thread(run_on_thread, job))
		finish(job, NULL);
	return job;
}

bool job_wait(struct job *job)
{
	if (job->done || g_get_monotonic_time() >= job->deadline_us)
		return job->done;

	g_mutex_lock(&job->lock);
	while (!job->done && g_cond_wait_until(&job->finished, &job->lock, job->deadline_us))
		continue;
	g_mutex_unlock(&job->lock);
	return job->done;
}

void *job_result(const struct job *job)
{
	return job && job->done ? job->result : NULL;
}
