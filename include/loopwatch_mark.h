/*
 * How a spare thread tells the probes what it is doing.
 *
 * A spare parks and dispatches in ways that say nothing about its handlers, so it marks them:
 *
 *	syscall(SYS_epoll_pwait, mark, NULL, epfd, 0, NULL, 0)
 *
 * where epfd is the loop that it serves. The kernel refuses the call at once, and the probes see
 * it through the hook that they already have. A thread that has marked once is a spare for good:
 * none of its real waits begins or ends an iteration. Every thread that the agent starts marks
 * itself idle before anything else.
 */
#pragma once

enum loopwatch_mark {
	LOOPWATCH_MARK_IDLE = -0x4c5700, /* ends the thread's iteration, if it is in one */
	LOOPWATCH_MARK_BUSY = -0x4c5701, /* the same, and begins the next */
};
