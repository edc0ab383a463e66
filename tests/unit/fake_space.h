/*
 * A block of memory that stands in for a real space, for a runtime's reader. Include it in one file
 * of a program that uses no other, after FAKE_BASE, FAKE_SIZE and a struct space that has `memory`,
 * `used` and `gone`.
 */
#pragma once

#include <errno.h>

#include "stack/runtime.h"

int space_read(struct space *space, uint64_t address, void *buffer, size_t size)
{
	if (space->gone || size > FAKE_SIZE || address - FAKE_BASE > FAKE_SIZE - size)
		return -EFAULT;
	memcpy(buffer, space->memory + (address - FAKE_BASE), size);
	return 0;
}

int space_read_pieces(struct space *space, const struct space_piece *pieces, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (space_read(space, pieces[i].address, pieces[i].buffer, pieces[i].size))
			return -EFAULT;
	return 0;
}

bool space_owns(const struct space *space, const char *file, bool by_default)
{
	return by_default;
}

void machine_frame_push(const struct machine_frame *frame, struct stack *stack)
{
	stack_push(stack, frame_copy(frame->names));
}

static inline void fake_write(struct space *space, uint64_t address, const void *bytes, size_t size)
{
	memcpy(space->memory + (address - FAKE_BASE), bytes, size);
}

/* Aligned as V8 aligns its code. */
static inline uint64_t fake_allocate(struct space *space, size_t size)
{
	uint64_t address = FAKE_BASE + space->used;

	space->used += (size + 31) / 32 * 32;
	g_assert(space->used <= FAKE_SIZE);
	return address;
}
