/* Stalls that are alike, added up and ranked in bounded memory. */
#pragma once

#include "stall/record.h"

enum group_by {
	GROUP_BY_CULPRIT, /* cause and culprit's function; the cause alone without a culprit */
	GROUP_BY_CAUSE,
	GROUP_BY_RESOURCE,
	GROUP_BY_PROCESS,
	GROUP_BY_COUNT
};

extern const char *const group_by_names[GROUP_BY_COUNT];

/* Past this many groups, the smallest are dropped. Their stalls stay in groups_total(). */
#define GROUPS_MAX 4096

struct group {
	uint64_t id; /* from 1, and never reused */
	enum group_by by;
	uint64_t count;
	uint64_t total_ns;
	uint64_t last_time_ns; /* when the latest one began */
	struct stall *worst; /* the longest, with only the top of its profile */
	bool mixed_causes; /* not all have the cause of `worst` */
	/* For a view that limits how often it mentions a group. */
	struct {
		bool in_full;
		uint64_t lines;
		uint64_t time_ms;
	} shown;
};

struct group_total {
	uint64_t count;
	uint64_t total_ns;
};

struct groups;

struct groups *groups_new(enum group_by by);
void groups_free(struct groups *groups); /* takes NULL */

/*
 * Returns the stall's group, and counts the stall in it unless it is still open. Any group that
 * was returned earlier may be freed.
 */
struct group *groups_add(struct groups *groups, const struct stall *stall);

/* The groups that have counted a stall, by falling total time. Free the array only. */
GPtrArray *groups_ranked(const struct groups *groups);

/* Over every stall counted, including those whose groups are gone. */
struct group_total groups_total(const struct groups *groups);
