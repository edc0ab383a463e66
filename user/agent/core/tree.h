/*
 * Task trees: the sets of descriptors and timers whose handlers never overlap.
 *
 * They form a union-find forest, counted by reference. A NULL tree is never busy. That is safe
 * because whatever fails to get a tree stops shedding, or has no handler.
 */
#pragma once

#include "loop.h"

struct tree {
	struct tree *parent; /* that it was merged into */
	struct tree *next; /* in a worker's `held`, or among the free ones */
	unsigned int references;
	/* The rest counts at a root only. */
	unsigned int queued;
	uint64_t running; /* a bit for each worker */
	uint64_t holding; /* likewise */
	bool neutral; /* a library's service to all trees, which merges with none */
};

/* A descriptor, a timer or a deferred call: what belongs to a tree and waits for its turn. */
struct member {
	struct tree *tree;
	bool queued;
	TAILQ_ENTRY(member) link;
};

static inline struct tree *tree_root(struct tree *tree)
{
	while (tree && tree->parent)
		tree = tree->parent;
	return tree;
}

static inline bool member_is_busy(const struct member *member)
{
	const struct tree *root = tree_root(member->tree);

	return root && (root->running | root->holding);
}

struct tree *tree_hold(struct tree *tree);
void tree_drop(struct loop *loop, struct tree *tree);

/* Gives a member without a tree its own, held until the handler of `caller`, if any, returns. */
void member_found_tree(struct loop *loop, struct member *member, struct worker *caller);
/* Gives a member without a tree that of the calling handler, or outside one its own. */
void member_register(struct loop *loop, struct member *member);
/* Puts the member in `tree`, merging the two if it has one. False if both were running. */
bool member_join(struct loop *loop, struct member *member, struct tree *tree);
/* The calling handler, if any, is changing this member's events. */
void member_touch(struct loop *loop, struct member *member);
void member_leave(struct loop *loop, struct member *member);

/* Both do nothing if it is so already. */
void member_enqueue(struct loop *loop, struct member *member);
void member_dequeue(struct loop *loop, struct member *member);
/* The oldest in the queue whose tree is not busy, or NULL. */
struct member *member_next(struct loop *loop);
/* The same, and it leaves the queue. */
struct member *member_take(struct loop *loop);
