/* Ways to stall a loop. Tests expect the names of their functions on stacks. */
#pragma once

void actions_run(const char *name, const char *argument);
