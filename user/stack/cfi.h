/* Call frame information: a file's unwind tables, and the rules that they give for an address. */
#pragma once

#include "stack/capture.h"
#include "stack/elf_file.h"

/* Stand for registers in a row, after the general ones. */
#define CFI_PC CAPTURE_REGS
#define CFI_CFA (CAPTURE_REGS + 1)

/* One step of a DWARF expression. The steps for one register are adjacent. */
struct cfi_op {
	uint8_t target; /* the register whose rule this belongs to */
	uint8_t atom; /* DW_OP_*; any constant is DW_OP_consts, any register DW_OP_breg0 + N */
	int32_t operand;
};

/*
 * How to find the caller's registers: the rule for CFI_CFA, then those for the registers that
 * changed. Each yields a value, so a saved register's rule ends with DW_OP_deref.
 */
struct cfi_row {
	bool outermost; /* there is no caller */
	bool signal; /* the caller was interrupted, so its pc is not a return address */
	uint8_t return_register;
	uint8_t count;
	struct cfi_op ops[];
};

struct cfi;

/* Takes over `file` and detaches it. Returns NULL if it has no unwind tables. */
struct cfi *cfi_new(struct elf_file *file);
void cfi_free(struct cfi *cfi); /* takes NULL */

/* The row for `address`, or NULL. Free it with g_free(). Takes NULL for no tables. */
struct cfi_row *cfi_row(struct cfi *cfi, uint64_t address);
/* The row of code that has not touched the stack since it was called. */
struct cfi_row *cfi_frameless_row(void);
/* The start of the function that covers `address`, or 0. Takes NULL. */
uint64_t cfi_function_start(const struct cfi *cfi, uint64_t address);
