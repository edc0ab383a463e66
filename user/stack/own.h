/* Tells the application's own code from the libraries that it stands on. */
#pragma once

#include "stall/frame.h"

/* Whether `path` is a library that many programs share and none unloads, such as libc or libuv. */
bool own_is_foundation(const char *path);
/* Whether the file at `path` is part of the program whose executable is `program`. */
bool own_module(const char *path, const char *program);
/* False for a library's function that was linked or inlined into the application's file. */
bool own_function(const struct frame *frame);
/* Whether `path`, which may be NULL, is one of `roots` or lies under one. */
bool own_under(char *const *roots, const char *path);
