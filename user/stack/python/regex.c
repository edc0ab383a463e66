#include "stack/python/regex.h"

#define DATA_MAX_BYTES (8 * 1024 * 1024)
#define WINDOW_BYTES (32 * 1024)
#define WRAPPER_MAX_BYTES 512
#define SCANNER_SEARCH_BYTES 512

/* PyMethodDef, which is part of the stable ABI. */
struct method {
	uint64_t name, function, flags, doc;
};

enum {
	METH_NOARGS = 0x4,
	METH_FASTCALL_KEYWORDS = 0x82,
	METH_METHOD = 0x200,
};

static bool is_text(const struct python *python, uint64_t address, const char *text)
{
	char copy[sizeof("fullmatch")];

	return !space_read(python->space, address, copy, strlen(text) + 1) &&
	       memcmp(copy, text, strlen(text) + 1) == 0;
}

/* A pattern's methods begin with match and fullmatch, and a scanner's with match and search. */
static bool starts_matchers(const struct python *python, const struct method *table)
{
	uint64_t flags = table[0].flags & ~(uint64_t)METH_METHOD;

	return (flags == METH_FASTCALL_KEYWORDS || flags == METH_NOARGS) &&
	       table[1].flags == table[0].flags && is_text(python, table[0].name, "match") &&
	       (is_text(python, table[1].name, "fullmatch") ||
		is_text(python, table[1].name, "search"));
}

/* Where the bytes at `code` would jump to, if they were an unconditional jump; or 0. */
static uint64_t jump_target(const uint8_t *code, uint64_t address)
{
#if defined(__x86_64__)
	if (code[0] == 0xeb)
		return address + 2 + (int8_t)code[1];
	return code[0] == 0xe9 ? address + 5 + (int32_t)number_at(code, 1) : 0;
#else
	uint32_t word = number_at(code, 0);

	return address % 4 == 0 && word >> 26 == 5 ? address + ((int32_t)(word << 6) >> 4) : 0;
#endif
}

static void add_function(struct python_matchers *matchers, uint64_t function)
{
	if (matchers->count < PYTHON_MATCHERS_MAX)
		matchers->functions[matchers->count++] = function;
}

/* sub() and subn() may end by jumping to the function that they share, and so leave no frame. */
static void add_shared_jumps(const struct python *python, struct python_matchers *matchers,
			     uint64_t first, uint64_t second)
{
	size_t size = MIN(WRAPPER_MAX_BYTES, MAX(first, second) - MIN(first, second));
	uint8_t code[2][WRAPPER_MAX_BYTES + sizeof(uint32_t)] = { 0 };

	if (space_read(python->space, first, code[0], size) ||
	    space_read(python->space, second, code[1], size))
		return;
	for (size_t i = 0; i < size; i++) {
		uint64_t target = jump_target(code[0] + i, first + i);

		for (size_t j = 0; target && j < size; j++)
			if (jump_target(code[1] + j, second + j) == target)
				add_function(matchers, target);
	}
}

/* The methods that match come first, and all take their arguments in the same way. */
static void add_matchers(const struct python *python, struct python_matchers *matchers,
			 uint64_t table, uint64_t flags)
{
	struct method method, previous = { 0 };

	for (uint64_t at = table; matchers->count < PYTHON_MATCHERS_MAX; at += sizeof(method)) {
		if (space_read(python->space, at, &method, sizeof(method)) || !method.function ||
		    (method.flags | METH_METHOD) != (flags | METH_METHOD))
			return;
		add_function(matchers, method.function);
		if (at == table + sizeof(method) && is_text(python, method.name, "search"))
			matchers->scanner_methods = table;
		if (is_text(python, method.name, "subn"))
			add_shared_jumps(python, matchers, previous.function, method.function);
		previous = method;
	}
}

/* The tables have no exported name, so they are looked for in the interpreter's data. */
static void find_matchers(const struct python *python, struct python_matchers *matchers)
{
	const size_t overlap = 2 * sizeof(struct method) - sizeof(uint64_t);
	uint64_t window[WINDOW_BYTES / sizeof(uint64_t)];
	uint64_t anchor, start, end;

	matchers->searched = true;
	matchers->call_iterator = python_pointer(python, python_symbol(python, "PyCallIter_Type") +
								 python->at.type_next);
	/* A variable that no program uses, so that none has a copy of it. */
	if (space_symbol(python->space, python->evaluator, "PyDictRevIterKey_Type", &anchor,
			 NULL) ||
	    space_mapping(python->space, anchor, &start, &end) || end - start > DATA_MAX_BYTES)
		return;
	for (; start + overlap < end; start += WINDOW_BYTES - overlap) {
		size_t size = MIN(end - start, WINDOW_BYTES);

		if (space_read(python->space, start, window, size))
			return;
		for (size_t at = 0; at + overlap < size; at += sizeof(*window)) {
			const struct method *table = (void *)&window[at / sizeof(*window)];

			if (starts_matchers(python, table))
				add_matchers(python, matchers, start + at, table->flags);
		}
	}
}

static uint64_t function_address(const struct machine_frame *frame)
{
	const struct frame *name = machine_frame_outermost(frame);
	/* Modules are loaded at whole pages, and `offset` may be of the byte before `pc`. */
	uint64_t load_bias = (frame->pc - name->offset) & ~UINT64_C(0xfff);

	return load_bias + name->entry;
}

static bool is_scanner(const struct python *python, const struct python_matchers *matchers,
		       uint64_t object)
{
	uint64_t type = python_pointer(python, object + python->at.object_type);

	return type && matchers->scanner_methods &&
	       python_pointer(python, type + python->at.type_methods) == matchers->scanner_methods;
}

/*
 * Profile-guided builds inline the scanner's method into the iterator that finditer() returns. The
 * scanner is then in that frame, or among the registers that its callee saved.
 */
static bool holds_scanner(const struct python *python, const struct python_matchers *matchers,
			  const struct capture *capture, const struct machine_frame *frame)
{
	size_t copied;
	const void *stack = g_bytes_get_data(capture->stack, &copied);
	size_t end = MIN(copied, frame->cfa - capture->regs[CAPTURE_SP]);

	for (size_t at = end - MIN(end, SCANNER_SEARCH_BYTES); at + sizeof(uint64_t) <= end;
	     at += sizeof(uint64_t))
		if (is_scanner(python, matchers, pointer_at(stack, at)))
			return true;
	return false;
}

bool python_is_matching(const struct python *python, struct python_matchers *matchers,
			const struct python_moment *moment, unsigned int index)
{
	const struct machine_frame *frame = &moment->frames[index];
	uint64_t function = function_address(frame);

	if (!matchers->searched)
		find_matchers(python, matchers);
	for (unsigned int i = 0; i < matchers->count; i++)
		if (matchers->functions[i] == function)
			return true;
	return function == matchers->call_iterator &&
	       holds_scanner(python, matchers, moment->capture, frame);
}
