#include "tree.h"

#include <stdlib.h>

struct tree *tree_hold(struct tree *tree)
{
	if (tree)
		tree->references++;
	return tree;
}

/* Trees are recycled rather than freed, because close() gets here from signal handlers. */
void tree_drop(struct loop *loop, struct tree *tree)
{
	for (; tree && !--tree->references; tree = tree->parent) {
		tree->next = loop->free_trees;
		loop->free_trees = tree;
	}
}

static struct tree *tree_new(struct loop *loop)
{
	struct tree *tree = loop->free_trees;

	if (tree)
		loop->free_trees = tree->next;
	else
		tree = malloc(sizeof(*tree));
	if (tree)
		*tree = (struct tree){ 0 };
	else
		loop_refuse(loop, LOOPWATCH_REASON_NO_ROOM);
	return tree;
}

/* The root with more references stays the root, which keeps paths short. */
static bool merge(struct loop *loop, struct tree *a, struct tree *b)
{
	struct tree *root = a->references >= b->references ? a : b;
	struct tree *child = root == a ? b : a;
	bool conflict = a->running && b->running;

	if (a == b)
		return true;
	child->parent = tree_hold(root);
	root->neutral &= child->neutral;
	root->queued += child->queued;
	root->running |= child->running;
	root->holding |= child->holding;
	if (conflict)
		loop_refuse(loop, LOOPWATCH_REASON_CONFLICT);
	return !conflict;
}

bool member_join(struct loop *loop, struct member *member, struct tree *tree)
{
	tree = tree_root(tree);
	if (!tree)
		return true;
	if (member->tree)
		return merge(loop, tree_root(member->tree), tree);
	member->tree = tree_hold(tree);
	tree->queued += member->queued;
	return true;
}

void member_found_tree(struct loop *loop, struct member *member, struct worker *caller)
{
	struct tree *tree = member->tree ? NULL : tree_new(loop);

	member_join(loop, member, tree);
	if (!tree || !caller)
		return;
	tree->holding = worker_bit(caller);
	tree->next = caller->held;
	caller->held = tree_hold(tree);
}

void member_register(struct loop *loop, struct member *member)
{
	struct worker *caller;

	if (member->tree)
		return;
	caller = loop_caller(loop);
	if (caller && caller->adopter)
		member_join(loop, member, caller->adopter);
	else
		member_found_tree(loop, member, caller);
}

void member_touch(struct loop *loop, struct member *member)
{
	struct worker *caller = loop_caller(loop);
	struct tree *theirs = tree_root(member->tree);
	struct tree *ours = caller ? tree_root(caller->tree) : NULL;

	if (!ours || !theirs || ours == theirs || ours->neutral || theirs->neutral)
		return;
	/* Setting up a connection does not make it part of the listener. */
	if (theirs->holding & worker_bit(caller) && !theirs->running)
		return;
	merge(loop, ours, theirs);
}

void member_leave(struct loop *loop, struct member *member)
{
	member_dequeue(loop, member);
	tree_drop(loop, member->tree);
	member->tree = NULL;
}

void member_enqueue(struct loop *loop, struct member *member)
{
	if (member->queued)
		return;
	member->queued = true;
	TAILQ_INSERT_TAIL(&loop->queue, member, link);
	if (member->tree)
		tree_root(member->tree)->queued++;
}

void member_dequeue(struct loop *loop, struct member *member)
{
	if (!member->queued)
		return;
	member->queued = false;
	TAILQ_REMOVE(&loop->queue, member, link);
	if (member->tree)
		tree_root(member->tree)->queued--;
}

struct member *member_next(struct loop *loop)
{
	struct member *member = TAILQ_FIRST(&loop->queue);

	while (member && member_is_busy(member))
		member = TAILQ_NEXT(member, link);
	return member;
}

struct member *member_take(struct loop *loop)
{
	struct member *member = member_next(loop);

	if (member)
		member_dequeue(loop, member);
	return member;
}
