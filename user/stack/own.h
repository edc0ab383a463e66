/* Tells the application's own code from the libraries that it stands on. */
#pragma once

#include "stack/symtab.h"
#include "stall/frame.h"

/* Libraries within a file. Without them, the same names are the application's: uv_on_read. */
struct linked {
	bool libuv;
	bool libevent;
	bool rust;
	uint64_t libc_start; /* all code from here on is libc's; or 0 */
};

struct linked own_find_linked(struct symtab *symtab); /* takes NULL */

/* Whether `path` is a library that many programs share and none unloads, such as libc or libuv. */
bool own_is_foundation(const char *path);
/* Whether the file at `path` is part of the program whose executable is `program`. */
bool own_module(const char *path, const char *program);
/* False for a library's function that was linked or inlined into the application's file. */
bool own_function(const struct frame *frame, const struct linked *linked);
/* Whether `path`, which may be NULL, is one of `roots` or lies under one. */
bool own_under(char *const *roots, const char *path);
