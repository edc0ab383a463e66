/* Reading a command's arguments, with errors of one line. Values are read by base/parse.h. */
#pragma once

#include <getopt.h>

#define ARGS_END (-1)
#define ARGS_BAD '?'

/*
 * getopt_long(), with the short options taken from `options`: those whose `val` is a letter.
 * Returns the next option's `val` and sets optarg, or ARGS_END with optind at the first operand,
 * or ARGS_BAD once it has said what is wrong. `command` is NULL for the one that has no name.
 */
int args_next(const char *command, int argc, char **argv, const struct option *options);

/*
 * For the option that args_next() has just returned: if `problem` is not NULL, prints it with the
 * option and its value, and returns -EINVAL.
 */
int args_check(const char *problem);
