/* Text that covers the tables and scrolls: one stall in full, or the help. */
#pragma once

#include "stall/group.h"

struct page;

/* `group` is the one that the stall is the worst of, or NULL. Neither is kept. */
struct page *page_of_stall(const struct stall *stall, const struct group *group, bool live);
struct page *page_of_help(void);
void page_free(struct page *page); /* takes NULL */

void page_scroll(struct page *page, int lines);
void page_draw(struct page *page, int y, int height);
