/* Names for the kernel's part of a stack. */
#pragma once

#include "stack/capture.h"
#include "stall/frame.h"

struct kernel;

/* Starts to read `kallsyms`, a path that must outlive the result, in the background. */
struct kernel *kernel_new(const char *kallsyms);
void kernel_free(struct kernel *kernel); /* takes NULL */

/* Adds the capture's kernel frames to `stack`, unless the kernel hides its addresses. */
void kernel_push(struct kernel *kernel, const struct capture *capture, struct stack *stack);
