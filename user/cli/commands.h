/* The commands. Each takes its own name as argv[0], and returns the exit status. */
#pragma once

#include <stdlib.h>

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
#define EXIT_USAGE 2
#define EXIT_STALLED 3

int follow_main(int argc, char **argv); /* the command that has no name */
int top_main(int argc, char **argv);
int run_main(int argc, char **argv);
int report_main(int argc, char **argv);
int daemon_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
