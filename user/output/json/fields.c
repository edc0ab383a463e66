#include "output/json/fields.h"

#include <glib.h>

#include "base/clock.h"

/* Leaves room to add a length to a time. */
#define MAX_NS (UINT64_C(1) << 63)
/* Any number of this many digits fits in 64 bits. */
#define SAFE_DIGITS 19
#define MS_DECIMALS 6

uint64_t field_reject(struct field field)
{
	*field.bad_key = field.value->key;
	return 0;
}

void field_require(struct field object, const char *key)
{
	if (!field(object, key).value)
		*object.bad_key = key;
}

static const struct value *of_kind(struct field field, enum value_kind kind)
{
	const struct value *value = field.value;

	if (!value || value->kind == kind)
		return value;
	field_reject(field);
	return NULL;
}

struct field as_object(struct field field)
{
	return (struct field){ of_kind(field, VALUE_OBJECT), field.bad_key };
}

const struct value *as_array(struct field field)
{
	static const struct value empty = { .kind = VALUE_ARRAY, .span = 1 };

	return of_kind(field, VALUE_ARRAY) ?: &empty;
}

bool as_bool(struct field field)
{
	const struct value *value = field.value;

	if (value && value->kind != VALUE_TRUE && value->kind != VALUE_FALSE)
		field_reject(field);
	return value && value->kind == VALUE_TRUE;
}

/* Appends at most `most` digits from *text to `number`, and returns how many there were. */
static unsigned int take_digits(const char **text, unsigned int most, uint64_t *number)
{
	unsigned int count = 0;

	for (; count < most && **text >= '0' && **text <= '9'; count++)
		*number = *number * 10 + (*(*text)++ - '0');
	return count;
}

/* The forms that loopwatch writes, read exactly and many times faster than by strtod(). */
static bool read_plain(const char *text, unsigned int decimals, uint64_t *number)
{
	*number = 0;
	take_digits(&text, SAFE_DIGITS - decimals, number);
	if (*text == '.') {
		text++;
		decimals -= take_digits(&text, decimals, number);
	}
	while (decimals--)
		*number *= 10;
	return !*text;
}

/* jq and its like may have rewritten a large whole number as 1.5e+19, or rounded it up. */
static uint64_t as_whole(struct field field, uint64_t max)
{
	const struct value *value = of_kind(field, VALUE_NUMBER);
	uint64_t whole;
	double real;

	if (!value)
		return 0;
	if (read_plain(value->text, 0, &whole) ||
	    g_ascii_string_to_unsigned(value->text, 10, 0, UINT64_MAX, &whole, NULL))
		return whole <= max ? whole : field_reject(field);
	real = g_ascii_strtod(value->text, NULL);
	return real >= 0 && real < (double)max ? (uint64_t)real : field_reject(field);
}

uint64_t as_u64(struct field field)
{
	return as_whole(field, UINT64_MAX);
}

uint32_t as_u32(struct field field)
{
	return as_whole(field, UINT32_MAX);
}

pid_t as_pid(struct field field)
{
	return (pid_t)as_whole(field, INT32_MAX);
}

uint64_t ms_as_ns(struct field field)
{
	const struct value *value = of_kind(field, VALUE_NUMBER);
	uint64_t ns;
	double real;

	if (!value)
		return 0;
	if (read_plain(value->text, MS_DECIMALS, &ns))
		return ns < MAX_NS ? ns : field_reject(field);
	real = g_ascii_strtod(value->text, NULL) * NS_PER_MS;
	return real >= 0 && real < (double)MAX_NS ? (uint64_t)(real + 0.5) : field_reject(field);
}

uint64_t as_time_ns(struct field field)
{
	const char *text = as_string(field);
	g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
	uint64_t seconds = time ? (uint64_t)g_date_time_to_unix(time) : UINT64_MAX;

	if (!text)
		return 0;
	if (seconds >= MAX_NS / NS_PER_S)
		return field_reject(field);
	return seconds * NS_PER_S + g_date_time_get_microsecond(time) * NS_PER_US;
}

const char *as_string(struct field field)
{
	const struct value *value = of_kind(field, VALUE_STRING);

	return value ? value->text : NULL;
}

unsigned int as_name(struct field field, const char *const *names, unsigned int count,
		     unsigned int otherwise)
{
	const char *text = as_string(field);

	for (unsigned int i = 0; text && i < count; i++)
		if (!g_ascii_strcasecmp(text, names[i]))
			return i;
	return otherwise;
}
