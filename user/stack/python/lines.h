/* CPython's tables from bytecode to source lines. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The line of the instruction `offset` bytes into the bytecode, or 0 if it has none. */
uint32_t python_line(unsigned int minor, const uint8_t *table, size_t size, uint32_t first_line,
		     uint64_t offset);
