/* Turns a symbol into the name that its function has in the source. */
#pragma once

/*
 * Without mangling (C++, Rust), parameters, symbol version or the suffix of a compiler's clone,
 * and cut to a tolerable length. The result is from frame_string(). Takes NULL.
 */
char *demangle(const char *symbol);
