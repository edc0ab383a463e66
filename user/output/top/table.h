/* A list on the screen, with a cursor that stays on its row while the rows change places. */
#pragma once

#include "stall/record.h"

struct group;

struct row {
	uint64_t key; /* the same from one scene to the next, and not 0 */
	bool alarm; /* such rows come first */
	double rank; /* and then the highest */
	char *text;
	char *keywords; /* what a filter is matched with */
	const struct stall *stall; /* what Enter opens, or NULL; in the scene, like the group */
	const struct group *group;
};

struct table {
	char *heading;
	GArray *rows;
	int marks_x; /* the column from which '!' marks a stall, or 0 */
	unsigned int order; /* which of its kind's orders */
	uint64_t chosen_key; /* 0: whichever row is first */
	int cursor;
	int first_shown;
};

/* Empties it. The table takes over the heading and the strings of the rows added. */
void table_begin(struct table *table, char *heading);
void table_add(struct table *table, struct row row);
/* Keeps the rows that have `filter`, in any letter case, and sorts them. */
void table_end(struct table *table, const char *filter);
void table_clear(struct table *table);

void table_move(struct table *table, int rows);
const struct row *table_current(const struct table *table); /* NULL if it is empty */

/* `height` includes the heading. `if_empty` is shown in place of no rows. */
void table_draw(struct table *table, int y, int height, bool focused, const char *if_empty);
