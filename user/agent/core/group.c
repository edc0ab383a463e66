#include "group.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct group {
	const char *name;
	struct member member;
	unsigned int links;
	char text[];
};

struct group_link {
	struct group *group;
	struct group_link *next;
};

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct group *)a)->name, ((const struct group *)b)->name);
}

static struct group *get_group(struct loop *loop, const char *name)
{
	struct group **found = tfind(&(struct group){ .name = name }, &loop->groups, compare_names);
	size_t size = strlen(name) + 1;
	struct group *group;

	if (found)
		return *found;
	group = calloc(1, sizeof(*group) + size);
	if (!group)
		return NULL;
	group->name = memcpy(group->text, name, size);
	if (tsearch(group, &loop->groups, compare_names))
		return group;
	free(group);
	return NULL;
}

int group_join(struct loop *loop, struct descriptor *descriptor, const char *name)
{
	struct group_link *link;

	for (link = descriptor->groups; link; link = link->next)
		if (!strcmp(link->group->name, name))
			return 0;
	link = malloc(sizeof(*link));
	if (link)
		link->group = get_group(loop, name);
	if (!link || !link->group) {
		free(link);
		loop_refuse(loop, LOOPWATCH_REASON_NO_ROOM);
		return -ENOMEM;
	}
	link->group->links++;
	link->next = descriptor->groups;
	descriptor->groups = link;
	descriptor_register(loop, descriptor);
	return member_join(loop, &link->group->member, descriptor->member.tree) ? 0 : -EBUSY;
}

void group_leave_all(struct loop *loop, struct descriptor *descriptor)
{
	while (descriptor->groups) {
		struct group_link *link = descriptor->groups;

		descriptor->groups = link->next;
		if (!--link->group->links) {
			tdelete(link->group, &loop->groups, compare_names);
			member_leave(loop, &link->group->member);
			free(link->group);
		}
		free(link);
	}
}
