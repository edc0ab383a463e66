#include "stall/spin.h"

#include <sys/epoll.h>

/* Queues of a busy server can look alike twice by chance. */
#define LOOKS_TO_AGREE 4

/*
 * An edge-triggered descriptor cannot keep a loop awake. Events, timers and datagrams sent keep no
 * count, so one that is served all the time would look stuck.
 */
static bool could_be_stuck(const struct probe_file *file)
{
	bool counts = file->type == PROBE_FILE_TCP || file->type == PROBE_FILE_UNIX ||
		      file->type == PROBE_FILE_PIPE ||
		      (file->type == PROBE_FILE_UDP && file->pending);

	return counts && !(file->events & EPOLLET) && file_is_ready(file);
}

static bool is_still_stuck(const struct probe_file *stuck, const GArray *files)
{
	for_each_file(file, files)
		if (file->fd == stuck->fd)
			return file->inode == stuck->inode && file->progress == stuck->progress &&
			       could_be_stuck(file);
	return false;
}

enum spin_verdict spin_observe(struct spin_detector *detector, const GArray *files, uint64_t now_ns)
{
	const struct probe_file *suspect = NULL;
	uint64_t all = 0;

	/* Once found, a spin lasts as long as its descriptor does, whoever else is served. */
	if (detector->agreed >= LOOKS_TO_AGREE && is_still_stuck(&detector->stuck, files))
		return SPIN_FOUND;

	for_each_file(file, files) {
		all = (all * 1000003 ^ file->inode) * 1000003 ^ file->progress;
		if (!suspect && could_be_stuck(file))
			suspect = file;
	}
	if (!suspect) {
		*detector = (struct spin_detector){};
		return SPIN_NONE;
	}
	if (!detector->agreed || all != detector->all || suspect->fd != detector->stuck.fd) {
		bool first = !detector->agreed;

		*detector = (struct spin_detector){
			.all = all, .since_ns = now_ns, .agreed = 1, .stuck = *suspect
		};
		return first ? SPIN_SUSPECTED : SPIN_NONE;
	}
	return ++detector->agreed >= LOOKS_TO_AGREE ? SPIN_FOUND : SPIN_SUSPECTED;
}
