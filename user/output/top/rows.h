/* The two tables of `top`, from a scene. They point into it. */
#pragma once

#include "output/top/model.h"
#include "output/top/table.h"

/* The heading marks the order in use with a star; table->order counts through them for ever. */
void rows_of_loops(struct table *table, const struct scene *scene, const char *filter);
void rows_of_stalls(struct table *table, const struct scene *scene, const char *filter);
