/* A space that holds a made-up CPython of any version, with one thread and its C stack. */
#pragma once

#include "stack/python/layout.h"

#define FAKE_BASE UINT64_C(0x10000000)
#define FAKE_SIZE (36 * 1024)
#define FAKE_FRAME_SIZE UINT64_C(128)
#define FAKE_DEPTH_MAX 8
#define FAKE_TID 7

static const struct {
	struct python_layout at, published;
} fake_versions[] = {
#include "stack/python/layouts.inc"
};

struct space {
	uint8_t memory[FAKE_SIZE];
	size_t used;
	bool gone;
	struct python_layout at;
	uint64_t version, runtime, code_type, function_type, thread, pthread, gil, globals;
	/* Each call has a frame, and an evaluator whose C frame begins at `sp`. */
	unsigned int depth;
	uint64_t frames[FAKE_DEPTH_MAX], codes[FAKE_DEPTH_MAX];
	uint64_t sp, cframe, top;
};

#include "fake_space.h"

int space_symbol(struct space *space, uint64_t near, const char *name, uint64_t *address,
		 uint64_t *size)
{
	const struct {
		const char *name;
		uint64_t address;
	} symbols[] = {
		{ "Py_Version", space->version },
		{ "PyIter_Send", space->at.minor >= 10 },
		{ "_PyRuntime", space->runtime },
		{ "PyCode_Type", space->code_type },
		{ "PyFunction_Type", space->function_type },
	};

	*address = FAKE_BASE;
	for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
		if (strcmp(name, symbols[i].name) == 0)
			*address = symbols[i].address;
	return *address ? 0 : -ENOENT;
}

int space_mapping(struct space *space, uint64_t address, uint64_t *start, uint64_t *end)
{
	*start = FAKE_BASE;
	*end = FAKE_BASE + FAKE_SIZE;
	return 0;
}

/* Leaves the bytes after a small value alone, since they may be another member's. */
static inline void fake_set(struct space *space, uint64_t address, uint64_t value)
{
	fake_write(space, address, &value, value > UINT8_MAX || !value ? sizeof(uint32_t) : 1);
}

static inline uint64_t fake_get(struct space *space, uint64_t address)
{
	return pointer_at(space->memory, address - FAKE_BASE);
}

static inline uint64_t fake_str(struct space *space, const char *text)
{
	const struct python_layout *at = &space->at;
	uint64_t object = fake_allocate(space, at->text_ascii_data + strlen(text) + 1);

	fake_set(space, object + at->text_length, strlen(text));
	fake_set(space, object + at->text_state, 0x64); /* compact ASCII */
	fake_write(space, object + at->text_ascii_data, text, strlen(text));
	return object;
}

static inline uint64_t fake_bytes(struct space *space, const char *bytes, size_t size)
{
	uint64_t object = fake_allocate(space, space->at.bytes_data + size);

	fake_set(space, object + space->at.object_size, size);
	fake_write(space, object + space->at.bytes_data, bytes, size);
	return object;
}

/* Four instructions, all on line 11. */
static inline uint64_t fake_code(struct space *space, const char *name, const char *file)
{
	const struct python_layout *at = &space->at;
	const char *lines = at->minor == 9 ? "\0\1" : at->minor == 10 ? "\10\1" : "\353\2";
	uint64_t code = fake_allocate(space, PYTHON_HEAD_MAX);

	fake_set(space, code, 1);
	fake_set(space, code + at->object_type, space->code_type);
	fake_set(space, code + at->code_name, fake_str(space, name));
	fake_set(space, code + at->code_file, fake_str(space, file));
	fake_set(space, code + at->code_lines, fake_bytes(space, lines, 2));
	fake_set(space, code + at->code_first_line, 10);
	fake_set(space, code + at->code_flags, 1);
	if (at->minor >= 11)
		fake_set(space, code + at->object_size, 4);
	else
		fake_set(space, code + at->code_bytecode, fake_bytes(space, "bytecode", 8));
	return code;
}

static inline uint64_t fake_bytecode(struct space *space, uint64_t code)
{
	const struct python_layout *at = &space->at;

	return at->minor >= 11 ? code + at->code_bytecode :
				 fake_get(space, code + at->code_bytecode) + at->bytes_data;
}

/* Before 3.11: globals with one function in them, from which `code` gets a qualified name. */
static inline void fake_define(struct space *space, uint64_t code, const char *qualified)
{
	const struct python_layout *at = &space->at;
	uint64_t function = fake_allocate(space, PYTHON_HEAD_MAX);
	const uint64_t keys[] = { 1, 8, 0, 4, 1, 0, 0, 0, function };
	uint64_t address = fake_allocate(space, sizeof(keys));

	fake_write(space, address, keys, sizeof(keys));
	fake_set(space, space->globals + at->dict_keys, address);
	fake_set(space, function + at->object_type, space->function_type);
	fake_set(space, function + at->function_code, code);
	fake_set(space, function + at->function_globals, space->globals);
	fake_set(space, function + at->function_name, fake_str(space, qualified));
}

static inline void fake_link(struct space *space, uint64_t frame)
{
	const struct python_layout *at = &space->at;

	fake_set(space, frame + at->frame_previous, space->top);
	space->top = frame;
	fake_set(space,
		 at->thread_frame ? space->thread + at->thread_frame :
				    space->cframe + at->cframe_frame,
		 frame);
}

static inline void fake_enter_evaluator(struct space *space, uint64_t code)
{
	const struct python_layout *at = &space->at;

	space->sp -= FAKE_FRAME_SIZE;
	fake_set(space, space->sp, fake_bytecode(space, code));
	if (at->thread_cframe) {
		fake_set(space, space->sp + 8 + at->cframe_previous, space->cframe);
		space->cframe = space->sp + 8;
		fake_set(space, space->thread + at->thread_cframe, space->cframe);
	}
	if (at->owner_shim) {
		fake_set(space, space->sp + 32 + at->frame_owner, at->owner_shim);
		fake_link(space, space->sp + 32);
	}
}

static inline void fake_call(struct space *space, const char *name, const char *file)
{
	const struct python_layout *at = &space->at;
	uint64_t code = space->codes[space->depth] = fake_code(space, name, file);
	uint64_t frame = space->frames[space->depth++] = fake_allocate(space, FAKE_FRAME_SIZE);

	fake_enter_evaluator(space, code);
	if (at->minor < 11) {
		fake_set(space, frame, 1);
		fake_set(space, frame + at->frame_globals, space->globals);
	} else {
		fake_set(space, frame + at->frame_instruction, fake_bytecode(space, code));
	}
	if (at->frame_is_entry)
		fake_set(space, frame + at->frame_is_entry, 1);
	fake_set(space, frame + at->frame_code, code);
	fake_link(space, frame);
}

static inline void fake_start_thread(struct space *space)
{
	const struct python_layout *at = &space->at;
	uint64_t interpreter = fake_allocate(space, at->interp_gc + at->gc_size + 512);

	space->gil = at->runtime_gil ? space->runtime + at->runtime_gil : fake_allocate(space, 256);
	space->thread = fake_allocate(space, PYTHON_HEAD_MAX);
	space->pthread = fake_allocate(space, 1024);
	space->globals = fake_allocate(space, 64);
	space->sp = fake_allocate(space, 4096) + 2048;
	space->cframe = fake_allocate(space, 32);
	fake_set(space, space->runtime + at->runtime_interpreters, interpreter);
	fake_set(space, interpreter + at->interp_threads, space->thread);
	fake_set(space, space->thread + at->thread_id, space->pthread);
	if (at->interp_gil)
		fake_set(space, interpreter + at->interp_gil, space->gil);
}

/* `index` is into fake_versions. */
static inline void fake_start(struct space *space, size_t index)
{
	const struct python_layout *at = &fake_versions[index].at;

	*space = (struct space){ .used = 32, .at = *at };
	space->runtime = fake_allocate(space, 1024);
	space->code_type = fake_allocate(space, 64);
	space->function_type = fake_allocate(space, 64);
	fake_set(space, space->code_type, 1);
	fake_set(space, space->code_type + at->type_basic_size,
		 at->minor >= 11 ? at->code_bytecode : 176);
	if (at->minor >= 11) {
		space->version = fake_allocate(space, 8);
		fake_set(space, space->version, 0x030001f0 | at->minor << 16);
	}
	for (size_t field = 0; field < sizeof(*at); field += sizeof(uint32_t)) {
		uint32_t position = number_at(&fake_versions[index].published, field);

		if (position)
			fake_set(space, space->runtime + position, number_at(at, field));
	}
	fake_start_thread(space);
}

/* The thread in a system call, made by the C function "callee" under the innermost frame. */
static inline struct capture fake_capture(struct space *space)
{
	struct capture capture = {
		.tid = FAKE_TID, .own_tid = FAKE_TID, .tls = space->pthread, .in_kernel = true
	};
	uint64_t sp = capture.regs[CAPTURE_SP] = space->sp - FAKE_FRAME_SIZE;

	capture.stack =
		g_bytes_new(space->memory + (sp - FAKE_BASE), (space->depth + 2) * FAKE_FRAME_SIZE);
	return capture;
}

static inline struct stack *fake_merge(void *state, const struct capture *capture)
{
	struct frame callee = { .function = frame_string("callee"), .own = true };
	struct frame evaluator = { .function = frame_string("_PyEval_EvalFrameDefault") };
	struct frame launcher = { .function = frame_string("Py_RunMain"), .own = true };
	unsigned int count = g_bytes_get_size(capture->stack) / FAKE_FRAME_SIZE;
	struct machine_frame *frames = g_new(struct machine_frame, count);
	struct stack *stack = stack_new();

	for (unsigned int i = 0; i < count; i++) {
		uint64_t sp = capture->regs[CAPTURE_SP] + i * FAKE_FRAME_SIZE;

		frames[i] = (struct machine_frame){
			.sp = sp, .cfa = sp + FAKE_FRAME_SIZE, .names = &evaluator, .name_count = 1
		};
	}
	frames[0].names = &callee;
	frames[count - 1].names = &launcher;
	stack->complete = true;
	stack_push(stack,
		   (struct frame){ .function = frame_string("kernel"), .lang = LANG_KERNEL });
	python_runtime.merge(state, capture, frames, count, stack);
	g_free(frames);
	frame_clear(&callee);
	frame_clear(&evaluator);
	frame_clear(&launcher);
	return stack;
}
