/*
 * Decodes a line table as loopwatch does. Each line of input is "MINOR FIRST_LINE SIZE
 * TABLE_IN_HEX", and its answer has the source line of each instruction in that many bytes of
 * bytecode.
 *
 * Build with: -Iuser user/stack/python/lines.c
 */
#include "../../user/stack/python/lines.h"

#include <stdio.h>
#include <stdlib.h>

static void answer(char *request)
{
	unsigned long minor = strtoul(request, &request, 10);
	unsigned long first_line = strtoul(request, &request, 10);
	unsigned long bytecode_size = strtoul(request, &request, 10);
	uint8_t *table = (uint8_t *)request;
	size_t size = 0;

	while (*request == ' ' && request[1] != '\n')
		table[size++] = strtoul(request, &request, 16);
	for (unsigned long offset = 0; offset < bytecode_size; offset += 2)
		printf("%u ", python_line(minor, table, size, first_line, offset));
	putchar('\n');
}

int main(void)
{
	char *request = NULL;
	size_t capacity;

	while (getline(&request, &capacity, stdin) > 0)
		answer(request);
	free(request);
	return 0;
}
