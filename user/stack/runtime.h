/*
 * A language runtime whose frames can be read from outside. Each is one module that defines a
 * struct runtime_ops; runtimes.c lists them.
 *
 * The target runs on while it is read. A reader checks every pointer and length, bounds every
 * walk, and gives up on a sample that does not hold together.
 */
#pragma once

#include "stack/space.h"

/* What a reader may ask of a space. Addresses are the target's. Each returns 0 or -errno. */

struct space_piece {
	uint64_t address;
	void *buffer;
	size_t size;
};

/* Each reads all of its bytes, or fails. They are the only ones that the sampler may call. */
int space_read(struct space *space, uint64_t address, void *buffer, size_t size);
int space_read_pieces(struct space *space, const struct space_piece *pieces, unsigned int count);
/*
 * Finds a defined symbol by its linkage name: in the module that is mapped at `near`, or with 0 in
 * the executable and then in the libraries. `size` may be NULL.
 */
int space_symbol(struct space *space, uint64_t near, const char *name, uint64_t *address,
		 uint64_t *size);
/* The bounds of the mapping that held `address` when the mappings were last read. */
int space_mapping(struct space *space, uint64_t address, uint64_t *start, uint64_t *end);
/* Whether `address` is in executable memory that is in no file. */
bool space_is_generated(struct space *space, uint64_t address);
pid_t space_pid(const struct space *space);
/* Whether a source file is the application's: by --app-root if given, else as `by_default`. */
bool space_owns(const struct space *space, const char *file, bool by_default);

/* One activation on the machine stack. */
struct machine_frame {
	uint64_t pc;
	uint64_t sp;
	uint64_t fp; /* 0 if not recovered */
	uint64_t cfa; /* the caller's sp, or 0 if not recovered */
	bool generated; /* pc is in no file: code made at run time */
	bool no_cfi; /* no unwind table covers pc, so its caller was found by frame pointer */
	/* Its names, innermost inlined one first; always at least one. Lent by the space. */
	const struct frame *names;
	unsigned int name_count;
};

/* The function that the frame belongs to. Those of its other names were inlined into it. */
static inline const struct frame *machine_frame_outermost(const struct machine_frame *frame)
{
	return &frame->names[frame->name_count - 1];
}

/* Adds the native names of `frame` to `stack`. */
void machine_frame_push(const struct machine_frame *frame, struct stack *stack);

struct runtime_ops {
	const char *name;

	/*
	 * Recognises the runtime by its symbols. Returns -ENOENT if it is not there, -EAGAIN if it
	 * is not ready to be read, and -ENOTSUP with `version` set if this version cannot be read.
	 * The caller frees `version`, which reads like "CPython 3.11.2".
	 */
	int (*open)(struct space *space, void **state, char **version);
	void (*close)(void *state);

	/* On the sampler, possibly while merge() runs: sets `runtime` and `lock_holder`. */
	void (*capture)(void *state, struct capture *capture);

	/*
	 * Adds `frames` (innermost first) to `stack` with the runtime's own frames among them,
	 * marks which are the application's, and sets `activity` and `interpreter_unread`.
	 * `runtime` may be NULL. Returns -EAGAIN to drop the sample.
	 */
	int (*merge)(void *state, const struct capture *capture, const struct machine_frame *frames,
		     unsigned int count, struct stack *stack);
};

extern const struct runtime_ops python_runtime;
extern const struct runtime_ops v8_runtime;
