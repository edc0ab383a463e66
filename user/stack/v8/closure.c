#include "stack/v8/closure.h"

#include <string.h>

enum {
	MAX_NOTES = 192,
	MAX_FRAME_SIZE = 1 << 20,
};

uint64_t v8_stack_word(const struct capture *capture, uint64_t address)
{
	uint64_t offset = address - capture->regs[CAPTURE_SP], word = 0;
	const void *slot = NULL;

	if (capture->stack)
		slot = g_bytes_get_region(capture->stack, sizeof(word), offset, 1);
	if (slot)
		memcpy(&word, slot, sizeof(word));
	return word;
}

uint64_t v8_frame_closure(const struct capture *capture, uint64_t fp)
{
	uint64_t closure = v8_stack_word(capture, fp + V8_FP_CLOSURE);

	if (!v8_is_reference(closure) ||
	    !v8_is_reference(v8_stack_word(capture, fp + V8_FP_CONTEXT)))
		return 0;
	return closure;
}

static const struct v8_closure *find_note(const struct v8_closure *notes, size_t count,
					  uint64_t address)
{
	for (size_t i = 0; i < count; i++)
		if (notes[i].address == address)
			return &notes[i];
	return NULL;
}

/* A note that cannot be read is left without a function. */
static void read_notes(struct space *space, const struct v8_layout *layout,
		       struct v8_closure *notes, unsigned int count)
{
	struct space_piece pieces[MAX_NOTES];

	for (unsigned int i = 0; i < count; i++)
		pieces[i] = (struct space_piece){
			.address = notes[i].address - V8_TAG + layout->release.closure_shared,
			.buffer = &notes[i].shared,
			.size = sizeof(notes[i].shared) + sizeof(notes[i].context),
		};
	if (!count || !space_read_pieces(space, pieces, count))
		return;
	for (unsigned int i = 0; i < count; i++)
		if (space_read_pieces(space, &pieces[i], 1))
			notes[i].shared = 0;
}

/*
 * The sampler cannot unwind, and native code may have broken the chain of frame pointers. So this
 * takes whatever looks like a frame. A note on something else is never looked up.
 */
GBytes *v8_closures_note(struct space *space, const struct v8_layout *layout,
			 const struct capture *capture)
{
	struct v8_closure notes[MAX_NOTES];
	size_t size = 0, count = 0;
	const uint8_t *stack = capture->stack ? g_bytes_get_data(capture->stack, &size) : NULL;

	for (size_t at = 0; at + V8_WORD <= size && count < MAX_NOTES; at += V8_WORD) {
		uint64_t fp = capture->regs[CAPTURE_SP] + at, caller_fp, closure;

		memcpy(&caller_fp, stack + at, sizeof(caller_fp));
		if (caller_fp - fp > MAX_FRAME_SIZE)
			continue;
		closure = v8_frame_closure(capture, fp);
		if (closure && !find_note(notes, count, closure))
			notes[count++] = (struct v8_closure){ .address = closure };
	}
	read_notes(space, layout, notes, count);
	return g_bytes_new(notes, count * sizeof(*notes));
}

struct v8_closure v8_closure_recall(struct v8_heap *heap, const struct capture *capture,
				    uint64_t address)
{
	size_t size = 0;
	const void *notes = capture->runtime ? g_bytes_get_data(capture->runtime, &size) : NULL;
	const struct v8_closure *note = find_note(notes, size / sizeof(*note), address);

	if (note)
		return *note;
	return (struct v8_closure){
		.address = address,
		.shared = v8_field(heap, address, heap->layout->release.closure_shared),
		.context = v8_field(heap, address, heap->layout->release.closure_shared + V8_WORD),
	};
}
