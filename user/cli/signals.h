/*
 * Signals, turned into events. A second SIGINT or SIGTERM ends loopwatch at once, whatever it is
 * waiting for.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct caught_signal {
	int number;
	bool from_terminal;
};

/* Catches SIGINT, SIGTERM and, except under nohup, SIGHUP. Ignores those of a failed write. */
int signals_open(void);
void signals_catch(int number);
/* While signals are being passed on to a command, a second one is for that command too. */
void signals_set_forwarding(bool on);

/* Readable when signals_next() has one to give. */
int signals_fd(void);
struct caught_signal signals_next(void);
