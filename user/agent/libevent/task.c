#include "task.h"

#include <event2/event_struct.h>
#include <stdlib.h>

#include "../core/descriptor.h"
#include "base.h"

#define FIRST_BUCKET_COUNT 64

__thread bool task_in_resolver;

static struct task **bucket_of(const struct task_table *table, const void *key)
{
	uint64_t hash = (uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32;

	return &table->buckets[hash & (table->bucket_count - 1)];
}

static void insert(struct task_table *table, struct task *task)
{
	struct task **bucket = bucket_of(table, task->key);

	task->next = *bucket;
	*bucket = task;
	table->count++;
}

static bool grow(struct task_table *table)
{
	struct task_table old = *table;
	size_t count = old.bucket_count ? 2 * old.bucket_count : FIRST_BUCKET_COUNT;
	struct task **buckets = calloc(count, sizeof(*buckets));

	if (!buckets)
		return false;
	*table = (struct task_table){ .buckets = buckets, .bucket_count = count };
	for (size_t i = 0; i < old.bucket_count; i++) {
		for (struct task *task = old.buckets[i], *next; task; task = next) {
			next = task->next;
			insert(table, task);
		}
	}
	free(old.buckets);
	return true;
}

struct task *task_find(struct base *base, const void *key)
{
	struct task *task = base->tasks.count ? *bucket_of(&base->tasks, key) : NULL;

	while (task && task->key != key)
		task = task->next;
	return task;
}

struct task *task_get(struct base *base, const void *key)
{
	struct task_table *table = &base->tasks;
	struct task *task = task_find(base, key);

	if (task)
		return task;
	if (table->count < table->bucket_count || grow(table))
		task = malloc(sizeof(*task));
	if (!task) {
		loop_refuse(base->loop, LOOPWATCH_REASON_NO_ROOM);
		return NULL;
	}
	*task = (struct task){ .key = key };
	insert(table, task);
	return task;
}

static void remove_at(struct base *base, struct task **link)
{
	struct task *task = *link;

	*link = task->next;
	base->tasks.count--;
	member_leave(base->loop, &task->member);
	free(task);
}

void task_forget(struct base *base, const void *key)
{
	struct task **link;

	if (!base->tasks.count)
		return;
	for (link = bucket_of(&base->tasks, key); *link && (*link)->key != key;)
		link = &(*link)->next;
	if (*link)
		remove_at(base, link);
}

void task_forget_all(struct base *base)
{
	for (size_t i = 0; i < base->tasks.bucket_count; i++)
		while (base->tasks.buckets[i])
			remove_at(base, &base->tasks.buckets[i]);
	free(base->tasks.buckets);
	base->tasks = (struct task_table){ 0 };
}

void task_touch(struct base *base, struct task *task)
{
	if (!task_in_resolver)
		member_touch(base->loop, &task->member);
}

static struct tree *resolver_tree(struct base *base)
{
	if (!base->resolver.tree) {
		member_found_tree(base->loop, &base->resolver, NULL);
		if (base->resolver.tree)
			base->resolver.tree->neutral = true;
	}
	return base->resolver.tree;
}

void task_register(struct base *base, struct task *task)
{
	if (task->member.tree)
		task_touch(base, task);
	else if (task_in_resolver)
		member_join(base->loop, &task->member, resolver_tree(base));
	else
		member_register(base->loop, &task->member);
}

struct task *task_register_event(struct base *base, const struct event *event)
{
	bool has_descriptor =
		event->ev_events & (EV_READ | EV_WRITE | EV_CLOSED) && event->ev_fd >= 0;
	struct descriptor *descriptor =
		has_descriptor ? descriptor_get(base->loop, event->ev_fd) : NULL;
	struct task *task = task_get(base, event);

	if (!task)
		return NULL;
	if (descriptor && !task_in_resolver) {
		descriptor_register(base->loop, descriptor);
		member_join(base->loop, &task->member, descriptor->member.tree);
	}
	task_register(base, task);
	return task;
}

void task_run_finalizers(struct base *base)
{
	struct loop *loop = base->loop;
	struct member *member;

	loop_lock(loop);
	while ((member = TAILQ_FIRST(&loop->queue))) {
		struct call call = ((struct task *)member)->call;

		member_dequeue(loop, member);
		loop_unlock(loop);
		if (call.callee.role >= ROLE_FINALIZER)
			trampoline_call(call.callee, call.arguments);
		loop_lock(loop);
	}
	loop_unlock(loop);
}
