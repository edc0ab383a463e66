#include "stack/python/code.h"

/* The cache starts again at this size, which is room for about a thousand functions. */
#define CACHE_MAX_BYTES (512 * 1024)
/* How much of a name or of a line table is compared, to tell reused memory from the original. */
#define COMPARED_BYTES 256

struct python_codes {
	const struct python *python;
	GHashTable *by_address;
	size_t bytes;
	GHashTable *unconfirmed; /* a set, borrowed from by_address */
};

/* The target's memory where one cached code object came from. */
struct present {
	struct python_code *code;
	uint8_t head[PYTHON_HEAD_MAX];
	uint8_t parts[3][COMPARED_BYTES];
};

static size_t head_size(const struct python_layout *at)
{
	return at->minor >= 11 ? at->code_bytecode : at->code_lines + sizeof(uint64_t);
}

static bool parse_head(const struct python *python, uint64_t address, const uint8_t *copy,
		       struct python_code_head *head)
{
	const struct python_layout *at = &python->at;

	*head = (struct python_code_head){
		.name = pointer_at(copy, at->code_name),
		.file = pointer_at(copy, at->code_file),
		.lines = pointer_at(copy, at->code_lines),
		.first_line = number_at(copy, at->code_first_line),
		.flags = number_at(copy, at->code_flags),
	};
	if (at->minor >= 11) {
		head->bytecode = address + at->code_bytecode;
		head->bytecode_size = pointer_at(copy, at->object_size) * 2;
		head->body_offset = number_at(copy, at->code_first_traceable) * UINT64_C(2);
	} else {
		head->bytecode = pointer_at(copy, at->code_bytecode) + at->bytes_data;
		head->consts = pointer_at(copy, at->code_consts);
	}
	/* The first word is the reference count. */
	return pointer_at(copy, 0) && pointer_at(copy, at->object_type) == python->code_type;
}

bool python_code_read_head(const struct python *python, uint64_t address,
			   struct python_code_head *head)
{
	uint8_t copy[PYTHON_HEAD_MAX] = { 0 };

	return !space_read(python->space, address, copy, head_size(&python->at)) &&
	       parse_head(python, address, copy, head);
}

static struct python_code *copy_code(const struct python *python, uint64_t address)
{
	const struct python_layout *at = &python->at;
	struct python_code_head head;
	struct python_code *code;

	if (!python_code_read_head(python, address, &head))
		return NULL;
	code = g_atomic_rc_box_new0(struct python_code);
	code->address = address;
	code->head = head;
	code->bytecode_size =
		at->minor >= 11 ?
			head.bytecode_size :
			python_pointer(python, head.bytecode - at->bytes_data + at->object_size);
	code->name = python_copy_str(python, head.name);
	code->file = python_copy_str(python, head.file);
	code->lines = python_copy_bytes(python, head.lines);
	return code;
}

static void clear_code(void *data)
{
	struct python_code *code = data;

	g_free(code->name.bytes);
	g_free(code->file.bytes);
	g_free(code->lines.bytes);
	g_free(code->function);
	g_free(code->path);
}

void python_code_unref(struct python_code *code)
{
	g_atomic_rc_box_release_full(code, clear_code);
}

struct python_codes *python_codes_new(const struct python *python)
{
	struct python_codes *codes = g_new0(struct python_codes, 1);

	codes->python = python;
	codes->by_address =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)python_code_unref);
	codes->unconfirmed = g_hash_table_new(NULL, NULL);
	return codes;
}

void python_codes_free(struct python_codes *codes)
{
	g_hash_table_unref(codes->unconfirmed);
	g_hash_table_unref(codes->by_address);
	g_free(codes);
}

struct python_code *python_codes_get(struct python_codes *codes, uint64_t address)
{
	struct python_code *code = g_hash_table_lookup(codes->by_address, (void *)address);

	if (!code) {
		/* One stack may overfill the cache, but not without bound. */
		code = codes->bytes < 4 * CACHE_MAX_BYTES ? copy_code(codes->python, address) :
							    NULL;
		if (!code)
			return NULL;
		codes->bytes +=
			sizeof(*code) + code->name.size + code->file.size + code->lines.size;
		g_hash_table_insert(codes->by_address, (void *)address, code);
	}
	g_hash_table_add(codes->unconfirmed, code);
	return g_atomic_rc_box_acquire(code);
}

static const struct python_copy *part(const struct python_code *code, size_t index)
{
	const struct python_copy *parts[] = { &code->name, &code->file, &code->lines };

	return parts[index];
}

static void plan_reads(const struct python *python, struct present *now, GArray *pieces)
{
	struct space_piece head = { now->code->address, now->head, head_size(&python->at) };

	g_array_append_val(pieces, head);
	for (size_t i = 0; i < G_N_ELEMENTS(now->parts); i++) {
		const struct python_copy *copy = part(now->code, i);
		struct space_piece piece = { copy->address, now->parts[i],
					     MIN(copy->size, COMPARED_BYTES) };

		if (piece.size)
			g_array_append_val(pieces, piece);
	}
}

/* Pointers alone prove nothing: an allocator gives the next function the very same blocks. */
static bool is_unchanged(const struct python *python, const struct present *now)
{
	struct python_code_head head;

	if (!parse_head(python, now->code->address, now->head, &head) ||
	    memcmp(&head, &now->code->head, sizeof(head)) != 0)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(now->parts); i++) {
		const struct python_copy *copy = part(now->code, i);

		if (copy->size &&
		    memcmp(copy->bytes, now->parts[i], MIN(copy->size, COMPARED_BYTES)) != 0)
			return false;
	}
	return true;
}

bool python_codes_confirm(struct python_codes *codes)
{
	unsigned int count;
	g_autofree void **handed_out = g_hash_table_get_keys_as_array(codes->unconfirmed, &count);
	g_autofree struct present *now = g_new0(struct present, count);
	g_autoptr(GArray) pieces =
		g_array_sized_new(FALSE, FALSE, sizeof(struct space_piece), count * 4);
	bool readable, confirmed = true;

	g_hash_table_remove_all(codes->unconfirmed);
	for (unsigned int i = 0; i < count; i++) {
		now[i].code = handed_out[i];
		plan_reads(codes->python, &now[i], pieces);
	}
	readable = !space_read_pieces(codes->python->space, (void *)pieces->data, pieces->len);
	for (unsigned int i = 0; i < count; i++) {
		if (readable && is_unchanged(codes->python, &now[i]))
			continue;
		g_hash_table_remove(codes->by_address, (void *)now[i].code->address);
		confirmed = false;
	}
	if (codes->bytes > CACHE_MAX_BYTES) {
		g_hash_table_remove_all(codes->by_address);
		codes->bytes = 0;
	}
	return confirmed;
}
