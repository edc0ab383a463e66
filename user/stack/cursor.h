/* The registers of one frame of a captured stack, and the step from it to its caller. */
#pragma once

#include "stack/cfi.h"

struct cursor {
	uint64_t regs[CFI_CFA + 1];
	uint64_t known; /* a bit for each of `regs` */
	bool interrupted; /* the pc is the next instruction to run, not a return address */
	bool sp_is_floor; /* the true sp may be higher */

	const uint8_t *stack;
	uint64_t stack_start;
	size_t stack_size;
	uint64_t saved_sp; /* if not 0, what the rule for the CFA finds below the copy */
};

/* The innermost frame. The capture must outlive the cursor. */
void cursor_init(struct cursor *cursor, const struct capture *capture);
/* 0 for a register that was not recovered. */
uint64_t cursor_register(const struct cursor *cursor, unsigned int number);

/* Each moves to the caller. If it cannot, it returns false and the cursor is spent. */
bool cursor_step(struct cursor *cursor, const struct cfi_row *row);
bool cursor_step_frame_pointer(struct cursor *cursor);
/* From the kernel's signal trampoline on arm64, which has no unwind tables. */
bool cursor_step_signal(struct cursor *cursor);

/*
 * A function may keep its caller's sp in the red zone, below the copy, and a second copy in its
 * frame. Sets `saved_sp` to the next word after *position that could be that one, and returns the
 * word that it points to. Returns 0 when there are no more.
 */
uint64_t cursor_guess_saved_sp(struct cursor *cursor, size_t *position);
