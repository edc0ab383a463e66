/*
 * The unwind tables that a program itself uses. Like the program, this finds them by its program
 * headers, so that damaged or missing section headers cost no callers.
 */
#pragma once

#include "stack/elf_file.h"

struct eh_frame;

/* `file` must outlive the result, but may be detached. Returns NULL if there are no tables. */
struct eh_frame *eh_frame_new(const struct elf_file *file);
void eh_frame_free(struct eh_frame *eh_frame); /* takes NULL */

/* Both take NULL. */
Dwarf_CFI *eh_frame_cfi(const struct eh_frame *eh_frame);
/* The start of the function that covers `address`, or 0. */
uint64_t eh_frame_function(const struct eh_frame *eh_frame, uint64_t address);
