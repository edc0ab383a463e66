#include "group.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct group {
	const char *name;
	struct member member;
	unsigned int links;
	bool abandoned;
	struct group *next_abandoned;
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

void group_sweep(struct loop *loop)
{
	for (struct group **next = &loop->abandoned_groups, *group; (group = *next);) {
		if (!group->links && member_is_busy(&group->member)) {
			next = &group->next_abandoned;
			continue;
		}
		*next = group->next_abandoned;
		group->abandoned = false;
		if (group->links)
			continue;
		tdelete(group, &loop->groups, compare_names);
		member_leave(loop, &group->member);
		free(group);
	}
}

int group_join(struct loop *loop, struct descriptor *descriptor, const char *name)
{
	struct group_link *link;

	for (link = descriptor->groups; link; link = link->next)
		if (!strcmp(link->group->name, name))
			return 0;
	group_sweep(loop);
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
		if (!--link->group->links && !link->group->abandoned) {
			link->group->abandoned = true;
			link->group->next_abandoned = loop->abandoned_groups;
			loop->abandoned_groups = link->group;
		}
		free(link);
	}
}
