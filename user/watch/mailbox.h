/* The messages that pass from the watchdog through the sampler to the analyst. */
#pragma once

#include "stack/capture.h"
#include "watch/model.h"

enum message_type {
	/* From the watchdog. */
	MESSAGE_READY, /* all that was there at the start has been sent */
	MESSAGE_STOP, /* the last */
	MESSAGE_CANDIDATE, /* pid */
	MESSAGE_KEY, /* event: a struct probe_key_event; measure: the iteration up to that wait */
	MESSAGE_WAKER, /* event: a struct probe_waker_event */
	MESSAGE_GONE, /* the last about its thread */
	MESSAGE_FLAG, /* measure, loop_closed */
	MESSAGE_PROGRESS, /* the same */
	MESSAGE_END, /* measure, outcome; the last about its episode */
	/* For the sampler alone. */
	MESSAGE_ARM,
	MESSAGE_ASK_EVENTS,
	MESSAGE_ASK_SPIN,
	/* From the sampler. */
	MESSAGE_SAMPLE, /* sample, measure */
	MESSAGE_BLOCKER, /* sample: only its capture */
	MESSAGE_EXTEND, /* ns more for the last sample off the CPU */
	MESSAGE_WAITING, /* waiting */
};

struct sample {
	struct capture capture; /* with no stack if none could be copied */
	struct scene scene;
	uint64_t ns;
	char *resource;
	struct probe_peer blocker; /* a lock's holder, or the task on the CPU that it waits for */
	struct probe_peer child;
	/* If it is in a wait. */
	struct probe_wait wait;
	bool wait_listens;
	bool wait_watches_loop;
};

struct message {
	GList link;
	enum message_type type;
	struct thread *thread;
	struct episode *episode;
	struct measure measure;
	GBytes *event;
	struct sample *sample;
	union {
		pid_t pid;
		uint64_t ns;
		bool loop_closed;
		enum probe_outcome outcome;
		struct waiting waiting;
	};
};

struct message *message_new(enum message_type type, struct thread *thread, struct episode *episode);
void message_free(struct message *message);

struct mailbox {
	pthread_mutex_t lock;
	GQueue messages;
	int fd; /* readable when there may be messages */
	atomic_uint samples; /* posted and not yet freed by the reader */
};

int mailbox_init(struct mailbox *mailbox);
void mailbox_clear(struct mailbox *mailbox);
void mailbox_post(struct mailbox *mailbox, struct message *message);
/* Takes all that has been posted. */
GQueue mailbox_collect(struct mailbox *mailbox);

static inline struct message *message_pop(GQueue *queue)
{
	GList *link = g_queue_pop_head_link(queue);

	return link ? link->data : NULL;
}
