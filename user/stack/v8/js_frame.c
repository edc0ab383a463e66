#include "stack/v8/js_frame.h"

/* The interpreter's registers, by their DWARF numbers. */
#if defined(__x86_64__)
enum {
	REG_BYTECODE_OFFSET = 9,
	REG_BYTECODE = 12
};
#else
enum {
	REG_BYTECODE_OFFSET = 19,
	REG_BYTECODE = 20
};
#endif

/* How much a stub with no frame of its own may push on top of its return address. */
enum {
	STUB_BYTES = 32 * V8_WORD
};

static bool calls_at(struct v8_heap *heap, uint64_t address, uint64_t shared,
		     struct v8_calls *calls)
{
	struct v8_code code;

	return v8_code_find(heap, address, &code) && v8_code_calls(heap, &code, shared, calls);
}

static bool calls_returning_to(struct v8_heap *heap, uint64_t address, uint64_t shared,
			       struct v8_calls *calls)
{
	return space_is_generated(heap->space, address) &&
	       calls_at(heap, address - 1, shared, calls);
}

/* A stub or a prologue runs under its caller's frame pointer, which hides the caller's pc. */
static bool calls_under_stub(struct v8_heap *heap, const struct capture *capture,
			     const struct machine_frame *frame, uint64_t shared,
			     struct v8_calls *calls)
{
#ifdef __aarch64__
	if (frame->pc == capture->pc &&
	    calls_returning_to(heap, capture->regs[CAPTURE_LR], shared, calls))
		return true;
#endif
	for (uint64_t at = 0; at < STUB_BYTES && frame->sp + at < frame->fp; at += V8_WORD)
		if (calls_returning_to(heap, v8_stack_word(capture, frame->sp + at), shared, calls))
			return true;
	return false;
}

static enum v8_proof interpreted_calls(struct v8_heap *heap, const struct capture *capture,
				       const struct machine_frame *frame, uint64_t shared,
				       struct v8_calls *calls)
{
	uint64_t slot = v8_stack_word(capture, frame->fp + V8_FP_BYTECODE);
	uint64_t saved = v8_stack_word(capture, frame->fp + V8_FP_BYTECODE_OFFSET);
	uint64_t bytecode = v8_cast(heap, slot, V8_BYTECODE);
	int64_t from_tag = v8_is_smi(saved) ? v8_smi(saved) : 0;
	/* The interpreter saves its place in the frame only when it makes a call. */
	bool in_register = frame->pc == capture->pc && capture->regs[REG_BYTECODE] == slot &&
			   capture->regs[REG_BYTECODE_OFFSET] <= INT32_MAX;

	if (!bytecode || bytecode != v8_function_bytecode(heap, shared))
		return V8_UNPROVEN;
	if (in_register)
		from_tag = (int64_t)capture->regs[REG_BYTECODE_OFFSET];
	calls->count = 1;
	calls->call[0] =
		v8_call_at(heap, shared, from_tag + V8_TAG - heap->layout->release.bytecode_start);
	return in_register ? V8_BY_OTHER : V8_BY_BYTECODE;
}

static bool has_context_of(const struct capture *capture, const struct machine_frame *frame,
			   const struct v8_closure *closure)
{
	return closure->context == v8_stack_word(capture, frame->fp + V8_FP_CONTEXT);
}

bool v8_frame_fits_builtin(struct v8_heap *heap, const struct capture *capture,
			   const struct machine_frame *frame, const struct v8_closure *closure)
{
	struct v8_code code;

	/* First, because a builtin's unused slots may still hold an earlier frame's bytecode. */
	if (has_context_of(capture, frame, closure))
		return true;
	if (frame->generated && v8_code_find(heap, v8_frame_pc(capture, frame), &code))
		return code.kind < V8_CODE_BASELINE;
	return !v8_cast(heap, v8_stack_word(capture, frame->fp + V8_FP_BYTECODE), V8_BYTECODE);
}

enum v8_proof v8_frame_calls(struct v8_heap *heap, const struct capture *capture,
			     const struct machine_frame *frame, const struct v8_closure *closure,
			     struct v8_calls *calls)
{
	enum v8_proof proof;

	/* In this order: a frame that was optimised in mid-loop keeps the interpreter's slots. */
	if (frame->generated && calls_at(heap, v8_frame_pc(capture, frame), closure->shared, calls))
		return V8_BY_PC;
	if (calls_under_stub(heap, capture, frame, closure->shared, calls))
		return V8_BY_OTHER;
	proof = interpreted_calls(heap, capture, frame, closure->shared, calls);
	/* Many closures share a context, so it is proof only of a note that was taken in time. */
	if (proof || !capture->runtime || capture->late || !has_context_of(capture, frame, closure))
		return proof;
	calls->count = 1;
	calls->call[0] = (struct v8_call){ closure->shared, -1 };
	return V8_BY_OTHER;
}
