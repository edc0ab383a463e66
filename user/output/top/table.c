#include "output/top/table.h"

#include "output/top/screen.h"

static struct row *row_at(const struct table *table, int index)
{
	return &g_array_index(table->rows, struct row, index);
}

static void row_clear(void *data)
{
	struct row *row = data;

	g_free(row->text);
	g_free(row->keywords);
}

void table_clear(struct table *table)
{
	g_clear_pointer(&table->heading, g_free);
	g_clear_pointer(&table->rows, g_array_unref);
}

void table_begin(struct table *table, char *heading)
{
	table_clear(table);
	table->heading = heading;
	table->rows = g_array_new(FALSE, FALSE, sizeof(struct row));
	g_array_set_clear_func(table->rows, row_clear);
}

void table_add(struct table *table, struct row row)
{
	g_array_append_val(table->rows, row);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->alarm != b->alarm)
		return b->alarm - a->alarm;
	if (a->rank != b->rank)
		return a->rank > b->rank ? -1 : 1;
	return (a->key > b->key) - (a->key < b->key);
}

static bool matches(const struct row *row, const char *filter)
{
	g_autofree char *keywords = g_utf8_casefold(row->keywords, -1);
	g_autofree char *wanted = g_utf8_casefold(filter, -1);

	return strstr(keywords, wanted);
}

void table_end(struct table *table, const char *filter)
{
	for (int i = table->rows->len - 1; i >= 0 && *filter; i--)
		if (!matches(row_at(table, i), filter))
			g_array_remove_index_fast(table->rows, i);
	g_array_sort(table->rows, compare_rows);
	table->cursor = 0;
	for (unsigned int i = 0; i < table->rows->len; i++)
		if (row_at(table, i)->key == table->chosen_key)
			table->cursor = i;
}

void table_move(struct table *table, int rows)
{
	if (!table->rows->len)
		return;
	table->cursor = CLAMP(table->cursor + rows, 0, (int)table->rows->len - 1);
	table->chosen_key = table->cursor ? row_at(table, table->cursor)->key : 0;
}

const struct row *table_current(const struct table *table)
{
	return table->rows->len ? row_at(table, table->cursor) : NULL;
}

static void draw_row(const struct table *table, int index, int y, bool selected)
{
	const struct row *row = row_at(table, index);

	if (selected)
		screen_line(y, row->alarm ? STYLE_SELECTED_ALARM : STYLE_SELECTED, row->text);
	else
		screen_line(y, row->alarm ? STYLE_ALARM : STYLE_PLAIN, row->text);
	if (table->marks_x && !selected)
		screen_highlight(y, table->marks_x, '!');
}

void table_draw(struct table *table, int y, int height, bool focused, const char *if_empty)
{
	int count = table->rows->len;
	int room = MAX(1, height - 1);

	table->first_shown = MIN(table->first_shown, MAX(0, count - room));
	table->first_shown = CLAMP(table->first_shown, table->cursor - room + 1, table->cursor);
	screen_line(y++, STYLE_HEADING, table->heading);
	if (!count)
		screen_line(y, STYLE_FAINT, if_empty);
	for (int i = table->first_shown; i < MIN(count, table->first_shown + room); i++)
		draw_row(table, i, y++, focused && i == table->cursor);
}
