#include "stack/python/walk.h"

#define ATTEMPTS 4
/* Each frame may come with a shim and a trampoline. */
#define STEPS_MAX (3 * PYTHON_DEPTH_MAX)
/* No larger than any page, so a block is readable if any byte of it is. */
#define BLOCK_SIZE 4096
#define BLOCKS 8

/* CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR. */
#define CODE_RESUMABLE 0x2a0
/* From 3.14, the low bits of a reference held by a frame are a tag. */
#define REFERENCE_TAG UINT64_C(7)

struct walk {
	const struct python *python;
	struct python_codes *codes;
	struct python_sample *sample;
	uint64_t frame; /* the next to read */
	uint64_t cframe; /* 3.10 and 3.11: the record that its evaluator keeps on the C stack */
	unsigned int anchored; /* how many of the sample's frames have their anchor */

	/* Frames lie close together, so a few blocks serve a whole stack. */
	unsigned int block_count;
	uint64_t block_address[BLOCKS];
	uint8_t (*blocks)[BLOCK_SIZE];
};

static const uint8_t *load_block(struct walk *walk, uint64_t address)
{
	unsigned int slot = walk->block_count % BLOCKS;

	for (unsigned int i = 0; i < MIN(walk->block_count, BLOCKS); i++)
		if (walk->block_address[i] == address)
			return walk->blocks[i];
	if (space_read(walk->python->space, address, walk->blocks[slot], BLOCK_SIZE))
		return NULL;
	walk->block_address[slot] = address;
	walk->block_count++;
	return walk->blocks[slot];
}

/* Reads a member of up to eight bytes. Members are aligned, so none spans two blocks. */
static bool peek(struct walk *walk, uint64_t address, size_t size, uint64_t *value)
{
	size_t within = address % BLOCK_SIZE;
	const uint8_t *block = address % size ? NULL : load_block(walk, address - within);

	*value = 0;
	if (block)
		memcpy(value, block + within, size);
	return block;
}

static bool peek_pointer(struct walk *walk, uint64_t address, uint64_t *value)
{
	return peek(walk, address, sizeof(*value), value);
}

static bool start(struct walk *walk, uint64_t thread)
{
	const struct python_layout *at = &walk->python->at;

	if (at->thread_cframe && !peek_pointer(walk, thread + at->thread_cframe, &walk->cframe))
		return false;
	if (at->thread_frame)
		return peek_pointer(walk, thread + at->thread_frame, &walk->frame);
	return peek_pointer(walk, walk->cframe + at->cframe_frame, &walk->frame);
}

/* The frames read since the last call are all that one call of the evaluator runs. */
static void anchor_frames(struct walk *walk, uint64_t anchor)
{
	while (walk->anchored < walk->sample->frames->len)
		python_sample_frame(walk->sample, walk->anchored++)->anchor = anchor;
}

static bool leave_cframe(struct walk *walk)
{
	anchor_frames(walk, walk->cframe);
	return peek_pointer(walk, walk->cframe + walk->python->at.cframe_previous, &walk->cframe);
}

static struct python_code *get_code(struct walk *walk)
{
	uint64_t address;

	if (!peek_pointer(walk, walk->frame + walk->python->at.frame_code, &address))
		return NULL;
	return python_codes_get(walk->codes, address & ~REFERENCE_TAG);
}

/* Takes over the frame's code. A frame that is still being set up is in no traceback either. */
static bool add_frame(struct walk *walk, struct python_frame frame)
{
	bool unstarted =
		frame.offset == (uint64_t)-2 || frame.offset < frame.code->head.body_offset;

	if (unstarted || frame.offset >= frame.code->bytecode_size) {
		python_code_unref(frame.code);
		return unstarted;
	}
	g_array_append_val(walk->sample->frames, frame);
	return true;
}

/* Before 3.11, a frame is an object, and has a call of the evaluator to itself. */
static bool read_frame_object(struct walk *walk)
{
	const struct python_layout *at = &walk->python->at;
	struct python_frame frame = { 0 };
	uint64_t references, instruction;

	/* A dead frame's link leads into a free list. */
	if (!peek_pointer(walk, walk->frame, &references) || !references ||
	    !peek(walk, walk->frame + at->frame_instruction, sizeof(int32_t), &instruction) ||
	    !peek_pointer(walk, walk->frame + at->frame_globals, &frame.globals))
		return false;
	frame.offset = (uint64_t)MAX((int32_t)instruction, 0) * (at->minor == 9 ? 1 : 2);
	frame.code = get_code(walk);
	if (!frame.code || !add_frame(walk, frame))
		return false;
	return !at->thread_cframe || leave_cframe(walk);
}

static bool read_interpreter_frame(struct walk *walk)
{
	struct python_frame frame = { 0 };
	uint64_t instruction;

	if (!peek_pointer(walk, walk->frame + walk->python->at.frame_instruction, &instruction))
		return false;
	frame.code = get_code(walk);
	if (!frame.code)
		return false;
	frame.offset = instruction - frame.code->head.bytecode;
	return add_frame(walk, frame);
}

/* In 3.11, a flag marks the evaluator's first frame, and the next C frame names its caller. */
static bool read_flagged_frame(struct walk *walk, uint64_t previous)
{
	const struct python_layout *at = &walk->python->at;
	uint64_t is_entry, caller;

	if (!read_interpreter_frame(walk) ||
	    !peek(walk, walk->frame + at->frame_is_entry, 1, &is_entry))
		return false;
	if (!is_entry)
		return true;
	return leave_cframe(walk) && peek_pointer(walk, walk->cframe + at->cframe_frame, &caller) &&
	       caller == previous;
}

/* From 3.12, the evaluator links in a shim that lives in its own C frame. */
static bool read_frame_or_shim(struct walk *walk)
{
	const struct python_layout *at = &walk->python->at;
	uint64_t owner;

	if (!peek(walk, walk->frame + at->frame_owner, 1, &owner))
		return false;
	if (owner < at->owner_shim)
		return read_interpreter_frame(walk);
	anchor_frames(walk, walk->frame);
	return true;
}

static bool step(struct walk *walk)
{
	const struct python_layout *at = &walk->python->at;
	uint64_t previous;
	bool sound;

	if (!peek_pointer(walk, walk->frame + at->frame_previous, &previous))
		return false;
	if (at->minor >= 12)
		sound = read_frame_or_shim(walk);
	else if (at->minor == 11)
		sound = read_flagged_frame(walk, previous);
	else
		sound = read_frame_object(walk);
	walk->frame = previous;
	return sound;
}

/* A generator that yields while it is read loses its link, which cuts the chain short. */
static bool ended_properly(const struct walk *walk, bool last_attempt)
{
	const GArray *frames = walk->sample->frames;

	if (walk->python->at.minor >= 11)
		return walk->anchored == frames->len;
	/* These versions cannot tell that from C code driving a generator, except that it lasts. */
	return !frames->len || last_attempt ||
	       !(python_sample_frame(walk->sample, frames->len - 1)->code->head.flags &
		 CODE_RESUMABLE);
}

static bool attempt(struct walk *walk, uint64_t thread, bool last_attempt)
{
	struct python_sample *sample = walk->sample;
	uint64_t milestone = 0;

	if (!start(walk, thread))
		return false;
	for (unsigned int steps = 0; walk->frame; steps++) {
		if (sample->frames->len == PYTHON_DEPTH_MAX) {
			sample->truncated = true;
			return true;
		}
		/* Frames that were reused between two reads can form a cycle. */
		if (walk->frame == milestone || steps > STEPS_MAX)
			return false;
		if (!(steps & (steps - 1)))
			milestone = walk->frame;
		if (!step(walk))
			return false;
	}
	return ended_properly(walk, last_attempt);
}

bool python_walk(const struct python *python, struct python_codes *codes, uint64_t thread,
		 struct python_sample *sample)
{
	uint8_t blocks[BLOCKS][BLOCK_SIZE];

	for (unsigned int i = 1; i <= ATTEMPTS; i++) {
		struct walk walk = { python, codes, sample, .blocks = blocks };
		bool sound = attempt(&walk, thread, i == ATTEMPTS);

		if (python_codes_confirm(codes) && sound)
			return true;
		g_array_set_size(sample->frames, 0);
		sample->truncated = false;
	}
	return false;
}
