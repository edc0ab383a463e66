/* What the parts of `loopwatch doctor` share. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum verdict {
	VERDICT_OK,
	VERDICT_LIMITED,
	VERDICT_MISSING, /* nothing can be watched without it */
	VERDICT_UNKNOWN,
};

/* One line of the report. Text from a target is safe to pass. */
void doctor_say(enum verdict verdict, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* What to do about the line before. */
void doctor_advise(const char *advice);

/* Reports on a process. Fails if it could not be watched although `can_watch` is set. */
int doctor_examine(pid_t pid, bool can_watch);
void doctor_report_modules(pid_t pid);
