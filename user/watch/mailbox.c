#include "watch/mailbox.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct message *message_new(enum message_type type, struct thread *thread, struct episode *episode)
{
	struct message *message = g_new0(struct message, 1);

	message->link.data = message;
	message->type = type;
	message->thread = thread;
	message->episode = episode;
	return message;
}

void message_free(struct message *message)
{
	if (message->sample) {
		capture_clear(&message->sample->capture);
		g_free(message->sample->resource);
		g_free(message->sample);
	}
	g_bytes_unref(message->event);
	g_free(message);
}

int mailbox_init(struct mailbox *mailbox)
{
	*mailbox = (struct mailbox){ .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	lock_init(&mailbox->lock);
	return mailbox->fd < 0 ? -errno : 0;
}

void mailbox_clear(struct mailbox *mailbox)
{
	struct message *message;

	while ((message = message_pop(&mailbox->messages)))
		message_free(message);
	if (mailbox->fd > 0)
		close(mailbox->fd);
}

void mailbox_post(struct mailbox *mailbox, struct message *message)
{
	bool was_empty;

	pthread_mutex_lock(&mailbox->lock);
	was_empty = g_queue_is_empty(&mailbox->messages);
	g_queue_push_tail_link(&mailbox->messages, &message->link);
	pthread_mutex_unlock(&mailbox->lock);
	if (was_empty)
		eventfd_write(mailbox->fd, 1);
}

GQueue mailbox_collect(struct mailbox *mailbox)
{
	GQueue messages;
	eventfd_t count;

	eventfd_read(mailbox->fd, &count);
	pthread_mutex_lock(&mailbox->lock);
	messages = mailbox->messages;
	g_queue_init(&mailbox->messages);
	pthread_mutex_unlock(&mailbox->lock);
	return messages;
}
