/*
 * Address spaces: turns captures of a process's threads into named stacks.
 *
 * Two threads use a space. The sampler calls space_capture(), which only reads the target's
 * memory. Everything else belongs to the analyst, which every record passes through, so no call
 * may keep it for long, whatever the size of a file or the state of its file system.
 */
#pragma once

#include "stack/capture.h"
#include "stall/frame.h"

/* What is known of ELF files and of the kernel, shared by all spaces. */
struct symbols;

/* `debug_dirs` ends with NULL, and may be NULL. */
struct symbols *symbols_new(char *const *debug_dirs);
void symbols_free(struct symbols *symbols); /* takes NULL; after its spaces */

/* One program image: a process between one exec and the next. */
struct space;

/* Does no I/O, and may be called from any thread. `app_roots` is like `debug_dirs`. */
struct space *space_new(struct symbols *symbols, pid_t pid, char *const *app_roots);
void space_free(struct space *space); /* takes NULL */

/*
 * Reads the mappings and looks for a language runtime, so that the first stall finds both ready.
 * Called when a thread first waits, and cheap when it is called again.
 */
void space_prepare(struct space *space);

/* The process has exited or execed: name what is left from what is known, and read no more. */
void space_retire(struct space *space);
/* Before each series of reads, `may_be_read` is asked whether they would not hang. */
void space_guard(struct space *space, bool (*may_be_read)(void *arg), void *arg);

/*
 * Adds what an interpreter keeps outside the copied stack. Called as soon after the moment as
 * possible; the caller drops `runtime` if the iteration has ended by the time this returns.
 */
void space_capture(struct space *space, struct capture *capture);

enum space_detail {
	SPACE_FUNCTIONS, /* enough to compare stacks: no kernel frames, DWARF or downloads */
	SPACE_LINES,
};

/* Kernel, native and interpreted frames in call order, or NULL if the sample must be dropped. */
struct stack *space_unwind(struct space *space, const struct capture *capture,
			   enum space_detail detail);
