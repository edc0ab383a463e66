#include "stack/ranges.h"

#include <stdlib.h>

enum {
	START,
	END
};

GArray *ranges_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct range));
}

void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint64_t value)
{
	struct range range = { start, end, value };

	if (start > 0 && start < end)
		g_array_append_val(ranges, range);
}

static int by_start(const void *a, const void *b)
{
	const uint64_t *x = a, *y = b;

	return (x[START] > y[START]) - (x[START] < y[START]);
}

void ranges_sort(GArray *ranges)
{
	g_array_sort(ranges, by_start);
}

static int locate(const void *key, const void *element)
{
	const uint64_t *address = key, *range = element;

	return (*address >= range[END]) - (*address < range[START]);
}

void *ranges_find(GArray *ranges, uint64_t address)
{
	if (ranges->len == 0)
		return NULL;
	return bsearch(&address, ranges->data, ranges->len, g_array_get_element_size(ranges),
		       locate);
}
