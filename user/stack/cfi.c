#include "stack/cfi.h"

#include <dwarf.h>
#include <stdlib.h>

#include "stack/eh_frame.h"

#define MAX_ROW_OPS 128

struct cfi {
	struct elf_file *file;
	struct eh_frame *eh_frame;
	Dwarf *dwarf; /* owns the tables of .debug_frame */
};

struct cfi *cfi_new(struct elf_file *file)
{
	struct cfi *cfi;

	if (!file)
		return NULL;
	cfi = g_new0(struct cfi, 1);
	cfi->file = file;
	cfi->eh_frame = eh_frame_new(file);
	cfi->dwarf =
		elf_file_dwarf(file, (const char *const[]){ "frame", NULL }, ELF_MAX_TABLE_BYTES);
	if (!cfi->eh_frame && !dwarf_getcfi(cfi->dwarf)) {
		cfi_free(cfi);
		return NULL;
	}
	elf_file_detach(file);
	return cfi;
}

void cfi_free(struct cfi *cfi)
{
	if (!cfi)
		return;
	eh_frame_free(cfi->eh_frame);
	dwarf_end(cfi->dwarf);
	elf_file_free(cfi->file);
	g_free(cfi);
}

uint64_t cfi_function_start(const struct cfi *cfi, uint64_t address)
{
	return eh_frame_function(cfi ? cfi->eh_frame : NULL, address);
}

static struct cfi_row *new_draft(void)
{
	return g_malloc0(sizeof(struct cfi_row) + MAX_ROW_OPS * sizeof(struct cfi_op));
}

static struct cfi_row *trim(struct cfi_row *draft)
{
	return g_realloc(draft, sizeof(*draft) + draft->count * sizeof(draft->ops[0]));
}

/* What does not fit becomes an operation that cannot be evaluated. */
static void emit(struct cfi_row *row, unsigned int target, uint64_t atom, int64_t operand)
{
	if (row->count == MAX_ROW_OPS)
		row->ops[MAX_ROW_OPS - 1].atom = DW_OP_hi_user;
	else if (operand != (int32_t)operand)
		row->ops[row->count++] = (struct cfi_op){ target, DW_OP_hi_user, 0 };
	else
		row->ops[row->count++] = (struct cfi_op){ target, atom, operand };
}

static unsigned int register_atom(uint64_t number)
{
	return number < 32 ? DW_OP_breg0 + number : DW_OP_hi_user;
}

static void emit_rule(struct cfi_row *row, unsigned int target, const Dwarf_Op *ops, size_t count)
{
	bool is_value = target == CFI_CFA;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		switch (op->atom) {
		case DW_OP_stack_value:
			is_value = true;
			break;
		case DW_OP_regx:
			is_value = true;
			emit(row, target, register_atom(op->number), 0);
			break;
		case DW_OP_bregx:
			emit(row, target, register_atom(op->number), op->number2);
			break;
		case DW_OP_lit0 ... DW_OP_lit31:
			emit(row, target, DW_OP_consts, op->atom - DW_OP_lit0);
			break;
		case DW_OP_const1u ... DW_OP_consts:
			emit(row, target, DW_OP_consts, op->number);
			break;
		default:
			emit(row, target, op->atom, op->number);
		}
	}
	if (!is_value)
		emit(row, target, DW_OP_deref, 0);
}

/*
 * Only the return address is ever taken as undefined: libdw's defaults say the same of registers
 * that a function merely leaves alone.
 */
static bool compile(Dwarf_Frame *frame, struct cfi_row *row)
{
	int return_register = dwarf_frame_info(frame, NULL, NULL, &row->signal);
	Dwarf_Op room[3], *ops;
	size_t count;

	if (return_register < 0 || return_register > CFI_PC ||
	    dwarf_frame_cfa(frame, &ops, &count) || count == 0)
		return false;
	row->return_register = return_register;
	emit_rule(row, CFI_CFA, ops, count);

	for (int number = 0; number < CAPTURE_REGS || number == return_register; number++) {
		if (dwarf_frame_register(frame, number, room, &ops, &count))
			return false;
		if (count > 0)
			emit_rule(row, number, ops, count);
		else if (number == return_register)
			row->outermost = ops != NULL;
	}
	return true;
}

struct cfi_row *cfi_row(struct cfi *cfi, uint64_t address)
{
	struct cfi_row *draft;
	Dwarf_Frame *frame;

	if (!cfi || (dwarf_cfi_addrframe(eh_frame_cfi(cfi->eh_frame), address, &frame) &&
		     dwarf_cfi_addrframe(dwarf_getcfi(cfi->dwarf), address, &frame)))
		return NULL;
	draft = new_draft();
	if (!compile(frame, draft))
		g_clear_pointer(&draft, g_free);
	free(frame);
	return draft ? trim(draft) : NULL;
}

struct cfi_row *cfi_frameless_row(void)
{
	struct cfi_row *draft = new_draft();

#if defined(__x86_64__)
	draft->return_register = CFI_PC;
	emit(draft, CFI_CFA, register_atom(CAPTURE_SP), sizeof(uint64_t));
	emit(draft, CFI_PC, register_atom(CAPTURE_SP), 0);
	emit(draft, CFI_PC, DW_OP_deref, 0);
#else
	draft->return_register = CAPTURE_LR;
	emit(draft, CFI_CFA, register_atom(CAPTURE_SP), 0);
#endif
	return trim(draft);
}
