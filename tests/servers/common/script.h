/*
 * The protocol of shed_epoll and shed_libevent, which let a test play out a scene in handlers.
 *
 * A request is a line of commands, separated by ";". Its reply is the id of the thread that ran
 * them, and what the last of them had to say. script.c and each server list their commands.
 */
#pragma once

#include <stdbool.h>

struct script_command {
	const char *name;
	/* `fd` is the connection that asked, or -1. */
	void (*run)(int fd, const char *argument);
};

/* Each server defines these. The list ends with an empty entry. */
extern const struct script_command script_own_commands[];

void script_run(int fd, char *line);
/* Serves one request from a readable connection. Returns false at its end. */
bool script_serve(int fd);
/* Sends a reply of its own: the calling thread's id and `text`. */
void script_reply(int fd, const char *text);
void script_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
