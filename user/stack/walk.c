#include "stack/walk.h"

#include "stack/cursor.h"

#if defined(__x86_64__)
#define SYSCALL_BYTES 2
#else
#define SYSCALL_BYTES 4
#endif

/* A new thread's stack starts just below its thread-local storage, which ends at the pointer. */
#define MAX_TLS_BYTES (256 << 10)

/* A return address can be the first byte after its function, so the call is what is looked up. */
static uint64_t code_address(const struct cursor *cursor)
{
	return cursor->regs[CFI_PC] - !cursor->interrupted;
}

/* glibc ends the tables of clone() just before its system call, in which a vfork parent waits. */
static bool step_from_clone(struct cursor *cursor, const struct step *step)
{
	struct site *before =
		module_site(step->module, step->site->symbol.offset - SYSCALL_BYTES - 1);
	bool moved = before->row && cursor_step(cursor, before->row);

	site_unref(before);
	return moved;
}

static bool is_bare_signal_trampoline(const struct step *step, const struct cursor *cursor)
{
	struct symbol trampoline;

	return step->site && g_str_equal(step->module->path, "[vdso]") &&
	       !module_find(step->module, "__kernel_rt_sigreturn", true, &trampoline) &&
	       step->site->symbol.offset + !cursor->interrupted - trampoline.address <=
		       SYSCALL_BYTES;
}

/* The outermost frame of a coroutine ends its stack just as that of a thread does. */
static bool starts_thread(const struct step *step, const struct cursor *cursor,
			  const struct capture *capture)
{
	return module_is_entry_point(step->module, &step->site->symbol) ||
	       capture->tls - cursor->regs[CAPTURE_SP] < MAX_TLS_BYTES;
}

/* OpenSSL's vectorised hashes cannot be left by their tables and the copied stack alone. */
static bool step_from_innermost(struct walk *walk, struct cursor *cursor,
				const struct layout *layout, const struct cfi_row *row)
{
	struct cursor innermost = *cursor;
	uint64_t return_address;
	size_t position = 0;

	if (cursor_step(cursor, row))
		return true;
	walk->guessed = true;
	*cursor = innermost;
	while ((return_address = cursor_guess_saved_sp(cursor, &position)))
		if (!mapping_is_generated(layout_find(layout, return_address)))
			return cursor_step(cursor, row);
	return false;
}

static bool step_out(struct walk *walk, struct cursor *cursor, const struct layout *layout,
		     const struct capture *capture)
{
	const struct step *step = &walk->steps[walk->depth - 1];
	const struct cfi_row *row = step->site ? step->site->row : NULL;
	struct cursor attempt;

	/* A guess could skip the very frames that are to blame. */
	if (step->site && step->site->pending)
		return false;
	if (is_bare_signal_trampoline(step, cursor))
		return cursor_step_signal(cursor);
	if (row && row->outermost) {
		walk->reached_start = starts_thread(step, cursor, capture);
		return false;
	}
	if (row)
		return walk->depth == 1 ? step_from_innermost(walk, cursor, layout, row) :
					  cursor_step(cursor, row);

	attempt = *cursor;
	if (walk->depth == 1 && capture->in_kernel && step->site &&
	    step_from_clone(&attempt, step)) {
		*cursor = attempt;
		return true;
	}
	walk->frames[walk->depth - 1].no_cfi = true;
	walk->guessed = true;
	return cursor_step_frame_pointer(cursor);
}

static void add_frame(struct walk *walk, const struct cursor *cursor, const struct mapping *mapping)
{
	struct machine_frame *frame = &walk->frames[walk->depth];
	struct step *step = &walk->steps[walk->depth++];

	*frame = (struct machine_frame){ .pc = cursor->regs[CFI_PC],
					 .sp = cursor->regs[CAPTURE_SP],
					 .fp = cursor_register(cursor, CAPTURE_FP),
					 .generated = mapping_is_generated(mapping) };
	*step = (struct step){ .module = NULL };
	if (frame->generated)
		return;
	step->module = mapping->module;
	step->site = module_site(step->module, code_address(cursor) - mapping_bias(mapping));
	step->own_module = mapping->own;
}

void walk_run(struct walk *walk, const struct layout *layout, const struct capture *capture)
{
	unsigned int mapped_depth = 1;
	struct cursor cursor;

	walk->depth = 0;
	walk->reached_start = walk->guessed = false;
	walk->doubt = LAYOUT_SURE;
	cursor_init(&cursor, capture);
	while (walk->depth < WALK_MAX_DEPTH) {
		const struct mapping *mapping = layout_find(layout, code_address(&cursor));

		add_frame(walk, &cursor, mapping);
		if (mapping)
			mapped_depth = walk->depth;
		if (!mapping || !mapping->lasting)
			walk->doubt = MAX(walk->doubt,
					  mapping ? LAYOUT_UNLOADABLE : LAYOUT_UNKNOWN_ADDRESS);
		if (!step_out(walk, &cursor, layout, capture))
			break;
		walk->frames[walk->depth - 1].cfa = cursor.regs[CAPTURE_SP];
	}
	/* An unknown address is new code if it leads back to known code, and otherwise debris. */
	walk->depth = mapped_depth;
}

void walk_clear(struct walk *walk)
{
	for (unsigned int i = 0; i < walk->depth; i++)
		g_clear_pointer(&walk->steps[i].site, site_unref);
}
