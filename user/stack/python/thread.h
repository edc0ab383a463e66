/* Thread states, and what they show of the interpreter's lock and its collector. */
#pragma once

#include "stack/python/sample.h"

struct python_thread {
	uint64_t state; /* PyThreadState */
	uint64_t interpreter; /* PyInterpreterState */
	uint64_t id; /* pthread_t */
};

/* Searches every interpreter, newest first, for the state of the captured thread. */
bool python_thread_find(const struct python *python, const struct capture *capture,
			struct python_thread *thread);
/* Whether a state that was found earlier is still that thread's. */
bool python_thread_is_current(const struct python *python, const struct capture *capture,
			      const struct python_thread *thread);

/* Sets the sample's `awaits_gil` and `collector`, and the capture's `lock_holder`. */
void python_thread_observe(const struct python *python, const struct python_thread *thread,
			   struct capture *capture, struct python_sample *sample);
