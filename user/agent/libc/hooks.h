/* What the wrappers of libc share with each other and with the adapters. */
#pragma once

#include <stdbool.h>

/* While this is set, the number of each epoll instance that this thread creates is passed to it. */
extern __thread void (*hook_epoll_created)(int epfd);

/* This number is about to be closed. Keeps errno. */
void hook_closing(int fd);
/* This thread is about to give up privileges that the process's other threads keep. */
void hook_confining(void);
bool hook_command_duplicates(int fcntl_command);
bool hook_option_confines(int prctl_option, unsigned long argument);
