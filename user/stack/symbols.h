/* What spaces share, as they see it. */
#pragma once

#include "stack/kernel.h"
#include "stack/module.h"
#include "stack/space.h"

/* The module for a region that has a path, with one more user. */
struct module *symbols_acquire(struct symbols *symbols, const struct region *region);
void symbols_release(struct symbols *symbols, struct module *module);

/* The first call starts to read the kernel's symbols. */
struct kernel *symbols_kernel(struct symbols *symbols);
/* True the first time that it is called with this text, for what is to be said only once. */
bool symbols_first_mention(struct symbols *symbols, const char *text);
