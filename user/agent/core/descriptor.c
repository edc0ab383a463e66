#include "descriptor.h"

#include <stdlib.h>
#include <string.h>

#include "group.h"
#include "interest.h"
#include "registry.h"

static bool make_room(struct loop *loop, unsigned int fd)
{
	unsigned int old = loop->descriptor_count, count = 2 * fd + 1;
	struct descriptor **table;

	if (fd < old)
		return true;
	table = fd < REGISTRY_FDS ? reallocarray(loop->descriptors, count, sizeof(*table)) : NULL;
	if (!table)
		return false;
	memset(table + old, 0, (count - old) * sizeof(*table));
	loop->descriptors = table;
	loop->descriptor_count = count < REGISTRY_FDS ? count : REGISTRY_FDS;
	return true;
}

struct descriptor *descriptor_get(struct loop *loop, int fd)
{
	struct descriptor *descriptor = descriptor_find(loop, fd);

	if (!descriptor && make_room(loop, fd))
		descriptor = loop->descriptors[fd] = calloc(1, sizeof(*descriptor));
	if (!descriptor) {
		loop_refuse(loop, LOOPWATCH_REASON_NO_ROOM);
		return NULL;
	}
	descriptor->fd = fd;
	registry_note_user(fd, loop);
	return descriptor;
}

void descriptor_forget(struct loop *loop, struct descriptor *descriptor)
{
	interest_forget(loop, descriptor);
	group_leave_all(loop, descriptor);
	member_leave(loop, &descriptor->member);
}

void descriptor_forget_range(struct loop *loop, unsigned int first, unsigned int last)
{
	for (unsigned int fd = first; fd <= last && fd < loop->descriptor_count; fd++) {
		struct descriptor *descriptor = loop->descriptors[fd];

		if (!descriptor)
			continue;
		if (descriptor->registered)
			member_touch(loop, &descriptor->member);
		interest_withdraw(loop, descriptor);
		descriptor_forget(loop, descriptor);
	}
}

/* What the handler registers from here until the next connection is this one's. */
static void begin_connection(struct loop *loop, struct descriptor *descriptor,
			     struct worker *caller)
{
	member_found_tree(loop, &descriptor->member, caller);
	if (caller)
		caller->adopter = descriptor->member.tree;
}

void descriptor_register(struct loop *loop, struct descriptor *descriptor)
{
	if (descriptor->member.tree)
		return;
	if (registry_has_trait(descriptor->fd, FD_CONNECTION))
		begin_connection(loop, descriptor, loop_caller(loop));
	else if (registry_has_trait(descriptor->fd, FD_LISTENER))
		member_found_tree(loop, &descriptor->member, loop_caller(loop));
	else
		member_register(loop, &descriptor->member);
}

void descriptor_accepted(struct loop *loop, int fd)
{
	struct worker *caller = loop_caller(loop);
	struct descriptor *descriptor = caller && fd >= 0 ? descriptor_get(loop, fd) : NULL;

	if (caller)
		caller->adopter = caller->tree;
	if (!descriptor)
		return;
	descriptor_forget(loop, descriptor);
	begin_connection(loop, descriptor, caller);
}
