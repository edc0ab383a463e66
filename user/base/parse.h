/*
 * Values as people type them. Each function returns NULL, or a phrase that says what to write
 * instead, and then leaves its result alone.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A number and one of us, ms, s, m, h or d, such as "20ms", "1.5 s" or "1m30s". */
const char *parse_duration(const char *text, uint64_t *ns);
/* A number of bytes with an optional K, M, G or T, each 1024 of the one before: "500M", "1 GiB". */
const char *parse_size(const char *text, uint64_t *bytes);
const char *parse_pid(const char *text, pid_t *pid);
const char *parse_port(const char *text, unsigned int *port);
const char *parse_bool(const char *text, bool *value);
/* "PORT", "HOST:PORT" or "[HOST]:PORT". The host defaults to loopback; free it with g_free(). */
const char *parse_address(const char *text, char **host, unsigned int *port);

/* The items of "1,2", or of what pidof or pgrep prints: at least one. Free with g_strfreev(). */
char **split_list(const char *list);
