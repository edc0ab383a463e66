#include "stack/v8/text.h"

/* The bits of a string's instance type. */
enum {
	REPRESENTATION = 7,
	SEQUENTIAL = 0,
	CONS = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5,
	ONE_BYTE = 8,
	UNCACHED = 16, /* external, and only its owner's C++ code knows where the characters are */
	FIRST_OTHER_TYPE = 128,
};

enum {
	STRING_LENGTH = 12,
	SEQUENTIAL_CHARS = 16,
	EXTERNAL_CHARS = 24,
	/* A cons string's first half, a slice's parent, or a thin string's target. */
	INNER_STRING = 16,
	CONS_SECOND = 24,
	SLICED_OFFSET = 24,
};

enum {
	MAX_NESTING = 64,
	REPLACEMENT_CHARACTER = 0xfffd,
};

/* Consecutive characters in memory. */
struct run {
	uint64_t address;
	uint32_t count;
	bool one_byte;
};

static int32_t inspect(struct v8_heap *heap, uint64_t *string, int *type)
{
	*type = v8_type_of(heap, string);
	if (*type < 0 || *type >= FIRST_OTHER_TYPE)
		return -1;
	return MAX((int32_t)v8_field32(heap, *string, STRING_LENGTH), -1);
}

int32_t v8_string_length(struct v8_heap *heap, uint64_t string)
{
	int type;

	return inspect(heap, &string, &type);
}

/* The string that holds the character at `index` of an indirect one; updates `index` to suit. */
static uint64_t inner_string(struct v8_heap *heap, uint64_t string, int type, int64_t *index)
{
	uint64_t inner = v8_field(heap, string, INNER_STRING);
	int32_t length;

	switch (type & REPRESENTATION) {
	case THIN:
		return inner;
	case SLICED:
		*index += v8_smi(v8_field(heap, string, SLICED_OFFSET));
		return inner;
	case CONS:
		length = v8_string_length(heap, inner);
		if (length < 0 || *index < length)
			return inner;
		*index -= length;
		return v8_field(heap, string, CONS_SECOND);
	default:
		return 0;
	}
}

/* Finds the run that starts at `index`, and shortens `run->count` to fit it. */
static bool find_run(struct v8_heap *heap, uint64_t string, int64_t index, struct run *run)
{
	for (int depth = 0; depth < MAX_NESTING; depth++) {
		int type;
		int32_t length = inspect(heap, &string, &type);

		if (index < 0 || index >= length)
			return false;
		run->count = MIN(run->count, length - index);
		if ((type & REPRESENTATION) == SEQUENTIAL) {
			run->address = string - V8_TAG + SEQUENTIAL_CHARS;
		} else if ((type & (REPRESENTATION | UNCACHED)) == EXTERNAL) {
			run->address = v8_field(heap, string, EXTERNAL_CHARS);
		} else {
			string = inner_string(heap, string, type, &index);
			continue;
		}
		run->one_byte = type & ONE_BYTE;
		run->address += run->one_byte ? index : 2 * index;
		return true;
	}
	return false;
}

static bool read_run(struct v8_heap *heap, const struct run *run, gunichar2 *units)
{
	const uint8_t *latin1 = (const uint8_t *)units;

	if (!run->one_byte)
		return v8_read(heap, run->address, units, run->count * sizeof(*units));
	if (!v8_read(heap, run->address, units, run->count))
		return false;
	/* Backwards, because the bytes are widened in place. */
	for (uint32_t i = run->count; i-- > 0;)
		units[i] = latin1[i];
	return true;
}

bool v8_string_read(struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		    gunichar2 *units)
{
	for (uint32_t done = 0; done < count;) {
		struct run run = { .count = count - done };

		if (!find_run(heap, string, (int64_t)start + done, &run) ||
		    !read_run(heap, &run, units + done))
			return false;
		done += run.count;
	}
	return true;
}

static bool is_surrogate_pair(const gunichar2 *units)
{
	return (units[0] & 0xfc00) == 0xd800 && (units[1] & 0xfc00) == 0xdc00;
}

/* JavaScript strings may hold what a C string in UTF-8 cannot: NUL and half a surrogate pair. */
static void make_convertible(gunichar2 *units, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (i + 1 < count && is_surrogate_pair(units + i))
			i++;
		else if (!units[i] || !g_unichar_validate(units[i]))
			units[i] = REPLACEMENT_CHARACTER;
	}
}

char *v8_string_text(struct v8_heap *heap, uint64_t string, uint32_t limit)
{
	int32_t length = v8_string_length(heap, string);
	g_autofree gunichar2 *units = NULL;
	uint32_t count;

	if (length < 0)
		return NULL;
	count = MIN((uint32_t)length, limit);
	units = g_new(gunichar2, count + 1);
	if (!v8_string_read(heap, string, 0, count, units))
		return NULL;
	make_convertible(units, count);
	return g_utf16_to_utf8(units, count, NULL, NULL, NULL);
}
