/*
 * What the sample HTTP servers do for a path. It is safe on any number of threads at once.
 *
 *	/sleep/MS, /compute/MS	stall for that long
 *	/read/PATH		print "reading", and stall until the FIFO /PATH is opened and closed
 *	anything else		return at once
 */
#pragma once

/* Writes the body of the reply, which is the id of the calling thread and a newline. */
void pages_serve(const char *path, char body[static 16]);
