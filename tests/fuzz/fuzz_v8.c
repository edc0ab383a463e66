/* The reader of Node's memory, on a process whose heap, stack and constants the input damages. */
#include "../unit/fake_node.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size)
		fake_node_read_damaged(data, size);
	return 0;
}
