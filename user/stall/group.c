#include "stall/group.h"

#include "stall/copy.h"

const char *const group_by_names[GROUP_BY_COUNT] = { "culprit", "cause", "resource", "process" };

/* A group's `worst` keeps this many stacks of its profile, so that a group has a bounded size. */
#define KEPT_PROFILE 8

struct groups {
	enum group_by by;
	GHashTable *set; /* of struct group, told apart by their `worst` */
	uint64_t last_id;
	struct group_total total;
};

static unsigned int group_hash(const void *data)
{
	const struct group *group = data;
	const struct stall *stall = group->worst;

	switch (group->by) {
	case GROUP_BY_CULPRIT:
		return stall->cause + (stall->culprit ? frame_function_hash(stall->culprit) : 0);
	case GROUP_BY_RESOURCE:
		return stall->resource ? g_str_hash(stall->resource) : 0;
	case GROUP_BY_PROCESS:
		return stall->pid;
	default:
		return stall->cause;
	}
}

static bool same_culprit(const struct frame *a, const struct frame *b)
{
	return a && b ? frame_same_function(a, b) : a == b;
}

static gboolean group_equal(const void *x, const void *y)
{
	const struct group *group = x, *other = y;
	const struct stall *a = group->worst, *b = other->worst;

	switch (group->by) {
	case GROUP_BY_CULPRIT:
		return a->cause == b->cause && same_culprit(a->culprit, b->culprit);
	case GROUP_BY_RESOURCE:
		return !g_strcmp0(a->resource, b->resource);
	case GROUP_BY_PROCESS:
		return a->pid == b->pid && !g_strcmp0(a->comm, b->comm);
	default:
		return a->cause == b->cause;
	}
}

static void group_free(void *data)
{
	struct group *group = data;

	stall_free(group->worst);
	g_free(group);
}

struct groups *groups_new(enum group_by by)
{
	struct groups *groups = g_new0(struct groups, 1);

	groups->by = by;
	groups->set = g_hash_table_new_full(group_hash, group_equal, group_free, NULL);
	return groups;
}

void groups_free(struct groups *groups)
{
	if (!groups)
		return;
	g_hash_table_destroy(groups->set);
	g_free(groups);
}

static int by_rank(const void *x, const void *y)
{
	const struct group *a = *(struct group *const *)x, *b = *(struct group *const *)y;

	if (a->total_ns != b->total_ns)
		return a->total_ns > b->total_ns ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

static GPtrArray *rank(const struct groups *groups, uint64_t min_count)
{
	GPtrArray *ranked = g_ptr_array_new();
	GHashTableIter iter;
	void *group;

	g_hash_table_iter_init(&iter, groups->set);
	while (g_hash_table_iter_next(&iter, &group, NULL))
		if (((struct group *)group)->count >= min_count)
			g_ptr_array_add(ranked, group);
	g_ptr_array_sort(ranked, by_rank);
	return ranked;
}

/* Half at a time, which leaves a new group a while in which to grow. */
static void drop_smallest(struct groups *groups)
{
	g_autoptr(GPtrArray) ranked = rank(groups, 0);

	for (unsigned int i = GROUPS_MAX / 2; i < ranked->len; i++)
		g_hash_table_remove(groups->set, ranked->pdata[i]);
}

static void set_worst(struct group *group, const struct stall *stall)
{
	struct stall trimmed = *stall;

	trimmed.profile_count = MIN(stall->profile_count, KEPT_PROFILE);
	stall_free(group->worst);
	group->worst = stall_copy(&trimmed);
}

static struct group *find_or_create(struct groups *groups, const struct stall *stall)
{
	struct group key = { .by = groups->by, .worst = (struct stall *)stall };
	struct group *group = g_hash_table_lookup(groups->set, &key);

	if (group)
		return group;
	if (g_hash_table_size(groups->set) == GROUPS_MAX)
		drop_smallest(groups);
	group = g_new0(struct group, 1);
	group->id = ++groups->last_id;
	group->by = groups->by;
	set_worst(group, stall);
	g_hash_table_add(groups->set, group);
	return group;
}

struct group *groups_add(struct groups *groups, const struct stall *stall)
{
	struct group *group = find_or_create(groups, stall);

	if (stall->state == STALL_OPEN)
		return group;
	if (group->count && stall->cause != group->worst->cause)
		group->mixed_causes = true;
	if (!group->count || stall->duration_ns > group->worst->duration_ns)
		set_worst(group, stall);
	group->count++;
	group->total_ns += stall->duration_ns;
	group->last_time_ns = MAX(group->last_time_ns, stall->time_ns);
	groups->total.count++;
	groups->total.total_ns += stall->duration_ns;
	return group;
}

GPtrArray *groups_ranked(const struct groups *groups)
{
	return rank(groups, 1);
}

struct group_total groups_total(const struct groups *groups)
{
	return groups->total;
}
