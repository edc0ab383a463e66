#include "stack/cursor.h"

#include <dwarf.h>
#include <signal.h>
#include <string.h>

#define BIT(number) (UINT64_C(1) << (number))
#define MAX_OPERANDS 8
#define MAX_GUESSED_FRAME_BYTES 4096

#if defined(__aarch64__)
/* Pointer authentication signs a return address in the bits above these. */
#define CODE_ADDRESS_MASK (BIT(48) - 1)
/* The saved fp and lr may lie anywhere in their frame. */
#define FRAME_RECORD_ENDS_FRAME false
#else
#define CODE_ADDRESS_MASK UINT64_MAX
#define FRAME_RECORD_ENDS_FRAME true
#endif

struct machine {
	uint64_t operands[MAX_OPERANDS];
	unsigned int depth;
	bool below_stack; /* it failed on a read just under the innermost sp */
};

static void set_register(struct cursor *cursor, unsigned int number, uint64_t value)
{
	cursor->regs[number] = number == CFI_PC ? value & CODE_ADDRESS_MASK : value;
	cursor->known |= BIT(number);
}

uint64_t cursor_register(const struct cursor *cursor, unsigned int number)
{
	return cursor->known & BIT(number) ? cursor->regs[number] : 0;
}

void cursor_init(struct cursor *cursor, const struct capture *capture)
{
	*cursor = (struct cursor){ .known = BIT(CAPTURE_REGS) - 1,
				   .interrupted = true,
				   .stack_start = capture->regs[CAPTURE_SP] };
	memcpy(cursor->regs, capture->regs, sizeof(capture->regs));
	set_register(cursor, CFI_PC, capture->pc);
	if (capture->stack)
		cursor->stack = g_bytes_get_data(capture->stack, &cursor->stack_size);
}

static bool read_word(const struct cursor *cursor, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - cursor->stack_start;

	if (offset > cursor->stack_size || cursor->stack_size - offset < sizeof(*word))
		return false;
	memcpy(word, cursor->stack + offset, sizeof(*word));
	return true;
}

static bool push(struct machine *machine, uint64_t value)
{
	if (machine->depth == MAX_OPERANDS)
		return false;
	machine->operands[machine->depth++] = value;
	return true;
}

static bool push_register(struct machine *machine, const struct cursor *cursor, unsigned int number,
			  int64_t offset)
{
	return cursor->known & BIT(number) && push(machine, cursor->regs[number] + offset);
}

/* The operators that compilers, linkers and hand-written assembly use to describe frames. */
static bool combine(unsigned int atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right % 64;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

static bool execute(struct machine *machine, const struct cursor *cursor, const struct cfi_op *op)
{
	uint64_t *top;

	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg0 + MIN(CFI_PC, 31))
		return push_register(machine, cursor, op->atom - DW_OP_breg0, op->operand);
	if (op->atom == DW_OP_call_frame_cfa)
		return push_register(machine, cursor, CFI_CFA, 0);
	if (op->atom == DW_OP_consts)
		return push(machine, op->operand);
	if (machine->depth == 0)
		return false;

	top = &machine->operands[machine->depth - 1];
	switch (op->atom) {
	case DW_OP_plus_uconst:
		return combine(DW_OP_plus, top, op->operand);
	case DW_OP_deref:
		machine->below_stack = *top < cursor->stack_start;
		if (machine->below_stack && op->target == CFI_CFA)
			return (*top = cursor->saved_sp);
		return read_word(cursor, *top, top);
	case DW_OP_drop:
		machine->depth--;
		return true;
	default:
		return --machine->depth > 0 && combine(op->atom, top - 1, *top);
	}
}

/* Evaluates in `callee` the rule at `op`, for a register of `caller`. Returns the next rule. */
static const struct cfi_op *apply_rule(const struct cursor *callee, struct cursor *caller,
				       const struct cfi_op *op, const struct cfi_op *end)
{
	unsigned int target = op->target;
	struct machine machine = { .depth = 0 };
	bool ok = true;

	for (; op < end && op->target == target; op++)
		ok = ok && execute(&machine, callee, op);

	if (ok && machine.depth > 0)
		set_register(caller, target, machine.operands[machine.depth - 1]);
	/* An epilogue's rules still point at the slots of registers that it has popped. */
	else if (!machine.below_stack || target >= CFI_PC)
		caller->known &= ~BIT(target);
	return op;
}

/* A function's fp points at its saved fp, whose place in the frame the row gives. */
static bool cfa_from_frame_pointer(struct cursor *cursor, const struct cfi_row *row)
{
	for (const struct cfi_op *op = row->ops; op < row->ops + row->count; op++) {
		if (op->target == CAPTURE_FP && op->atom == DW_OP_plus_uconst) {
			set_register(cursor, CFI_CFA, cursor->regs[CAPTURE_FP] - op->operand);
			return true;
		}
	}
	return false;
}

bool cursor_step(struct cursor *cursor, const struct cfi_row *row)
{
	const struct cfi_op *end = row->ops + row->count, *op;
	struct cursor callee = *cursor;
	uint64_t sp = callee.regs[CAPTURE_SP];

	op = apply_rule(cursor, &callee, row->ops, end);
	if (callee.sp_is_floor && !cfa_from_frame_pointer(&callee, row))
		return false;
	if (!cursor_register(&callee, CFI_CFA))
		return false;

	set_register(cursor, CAPTURE_SP, callee.regs[CFI_CFA]);
	cursor->known &= ~BIT(CFI_PC);
	while (op < end)
		op = apply_rule(&callee, cursor, op, end);
	set_register(cursor, CFI_PC, cursor_register(cursor, row->return_register));
	cursor->interrupted = row->signal;
	cursor->sp_is_floor = false;

	/* Only an interrupted function can have no frame. A handler may have its own stack. */
	return cursor->regs[CFI_PC] &&
	       (row->signal || cursor_register(cursor, CAPTURE_SP) + callee.interrupted > sp);
}

uint64_t cursor_guess_saved_sp(struct cursor *cursor, size_t *position)
{
	uint64_t word, return_address;

	while (*position < MAX_GUESSED_FRAME_BYTES &&
	       read_word(cursor, cursor->stack_start + *position, &word)) {
		*position += sizeof(word);
		if (word - cursor->stack_start >= *position &&
		    word - cursor->stack_start < MAX_GUESSED_FRAME_BYTES &&
		    read_word(cursor, word, &return_address) && return_address) {
			cursor->saved_sp = word;
			return return_address;
		}
	}
	return 0;
}

bool cursor_step_frame_pointer(struct cursor *cursor)
{
	uint64_t fp = cursor_register(cursor, CAPTURE_FP), caller_fp, pc;

	if (fp < cursor->regs[CAPTURE_SP] || fp % sizeof(fp) ||
	    !read_word(cursor, fp, &caller_fp) || !read_word(cursor, fp + sizeof(fp), &pc))
		return false;
	cursor->known = 0;
	set_register(cursor, CAPTURE_FP, caller_fp);
	set_register(cursor, CAPTURE_SP, fp + 2 * sizeof(fp));
	set_register(cursor, CFI_PC, pc);
	cursor->interrupted = false;
	cursor->sp_is_floor = !FRAME_RECORD_ENDS_FRAME;
	return pc != 0;
}

/* The frame is a siginfo_t and a ucontext_t, which has x0 to x30, sp and pc in a row. */
bool cursor_step_signal(struct cursor *cursor)
{
	uint64_t saved = cursor->regs[CAPTURE_SP] + sizeof(siginfo_t) +
			 offsetof(ucontext_t, uc_mcontext) + sizeof(uint64_t);

	for (unsigned int number = 0; number <= CFI_PC; number++) {
		uint64_t value;

		if (!read_word(cursor, saved + number * sizeof(value), &value))
			return false;
		set_register(cursor, number, value);
	}
	cursor->interrupted = true;
	cursor->sp_is_floor = false;
	return true;
}
