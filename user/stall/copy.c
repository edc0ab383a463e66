#include "stall/copy.h"

/* Every part that a stall may point to, in one allocation. */
struct owned_stall {
	struct stall stall;
	struct frame culprit;
	struct blocker blocker;
	struct waiting waiting;
	GStringChunk *strings;
	struct profile_entry profile[];
};

static void own_strings(struct owned_stall *owned)
{
	struct stall *stall = &owned->stall;
	const char **strings[] = {
		&stall->comm,
		&stall->detail,
		&stall->resource,
		&stall->remedies.shed.skipped,
		&stall->remedies.steer.skipped,
		&stall->remedies.kill.signal,
		&stall->remedies.kill.skipped,
		&owned->blocker.comm,
	};

	owned->strings = g_string_chunk_new(64);
	for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
		if (*strings[i])
			*strings[i] = g_string_chunk_insert(owned->strings, *strings[i]);
}

struct stall *stall_copy(const struct stall *stall)
{
	struct owned_stall *owned =
		g_malloc0(sizeof(*owned) + stall->profile_count * sizeof(owned->profile[0]));
	struct stall *copy = &owned->stall;

	*copy = *stall;
	stack_ref(copy->stack);
	if (stall->culprit) {
		owned->culprit = frame_copy(stall->culprit);
		copy->culprit = &owned->culprit;
	}
	if (stall->blocker) {
		owned->blocker = *stall->blocker;
		stack_ref(owned->blocker.stack);
		copy->blocker = &owned->blocker;
	}
	if (stall->waiting) {
		owned->waiting = *stall->waiting;
		copy->waiting = &owned->waiting;
	}
	for (unsigned int i = 0; i < stall->profile_count; i++) {
		owned->profile[i] = stall->profile[i];
		stack_ref(owned->profile[i].stack);
	}
	copy->profile = owned->profile;
	own_strings(owned);
	return copy;
}

void stall_free(struct stall *stall)
{
	struct owned_stall *owned = (struct owned_stall *)stall;

	if (!stall)
		return;
	for (unsigned int i = 0; i < stall->profile_count; i++)
		stack_unref(owned->profile[i].stack);
	stack_unref(stall->stack);
	stack_unref(owned->blocker.stack);
	frame_clear(&owned->culprit);
	g_string_chunk_free(owned->strings);
	g_free(owned);
}
